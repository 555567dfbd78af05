"""Fetching a dataset's files."""

import sys
from collections.abc import Callable
from pathlib import Path

import platformdirs
from filelock import FileLock

from gearzoo.errors import UserError
from gearzoo.files import atomic


def dataset_root(root: str | None, name: str) -> Path:
    """`data.root`, or the per-user folder that downloads go to without one."""
    return Path(root).expanduser() if root else platformdirs.user_data_path("gearzoo") / name


def missing_data(what: str, root: Path) -> UserError:
    return UserError(
        f"{what} not found under '{root}'. Point data.root at the data, or add "
        "data.download=true to fetch it."
    )


def fetch(url: str, target: Path, is_genuine: Callable[[Path], bool]) -> None:
    """Download `url`. The file appears at `target` only whole, and with the right checksum."""
    import pooch

    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(target.parent / ".download.lock"):
        if target.exists():
            return
        print(f"Downloading {target.name}", file=sys.stderr)
        with atomic(target) as partial:
            try:
                download = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=60)
                download(url, str(partial), None)
            except OSError as error:
                raise UserError(
                    f"Could not download {url} ({error}). Run the command again, set data.mirror, "
                    f"or save the file as '{target}' yourself."
                ) from error
            if not is_genuine(partial):
                raise UserError(
                    f"{url} does not have the expected checksum, and was discarded. "
                    "Run the command again, or set data.mirror."
                )
