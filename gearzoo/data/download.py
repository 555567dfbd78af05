"""Fetching a dataset's files."""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import platformdirs
from filelock import FileLock

from gearzoo.core.errors import UserError
from gearzoo.core.files import atomic, writing

_RETRY_SECONDS = (0.5, 2.0)


def dataset_root(root: str | Path | None, name: str) -> Path:
    """`data.root`, or the per-user folder that downloads go to without one."""
    return Path(root).expanduser() if root else platformdirs.user_data_path("gearzoo") / name


def missing_data(what: str, root: Path) -> UserError:
    return UserError(
        f"{what} not found under '{root}'. Point data.root at the data, or add "
        "data.download=true to fetch it."
    )


def fetch(url: str, target: Path, is_genuine: Callable[[Path], bool]) -> None:
    """Download `url`. The file appears at `target` only whole, and with the right checksum."""
    with writing(target.parent, "set another data.root"):
        target.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(target.parent / ".download.lock").acquire()
    with lock:
        if target.exists():
            return
        print(f"Downloading {target.name}", file=sys.stderr)
        with atomic(target) as partial:
            for pause in (*_RETRY_SECONDS, None):
                problem, may_pass = _attempt(url, partial, is_genuine)
                if not problem:
                    return
                if pause is None or not may_pass:
                    raise UserError(
                        f"Could not download {url} ({problem}). Run the command again, set "
                        f"data.mirror, or save the file as '{target}' yourself."
                    )
                time.sleep(pause)


def _attempt(url: str, partial: Path, is_genuine: Callable[[Path], bool]) -> tuple[str, bool]:
    """What went wrong, if anything, and whether another attempt may do better."""
    import pooch
    import requests

    try:
        pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=60)(url, str(partial), None)
    except requests.RequestException as error:
        status = error.response.status_code if error.response is not None else 500
        return str(error), status >= 500 or status in (408, 429)
    return "" if is_genuine(partial) else "it does not have the expected checksum", True
