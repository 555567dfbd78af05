"""Users' own recordings."""

import logging
import re
from functools import cached_property
from os.path import commonpath
from pathlib import Path

from gearzoo.data.corpus import Selection, open_file
from gearzoo.data.folders import unpacked, visible_files
from gearzoo.data.manifest import read_manifest, split_named
from gearzoo.data.module import VibrationData
from gearzoo.data.readers import SUFFIXES
from gearzoo.data.readers.text import NoNumbersError
from gearzoo.data.recording import Recording
from gearzoo.errors import UserError
from gearzoo.options import Positive
from gearzoo.registry import register_data

_log = logging.getLogger(__name__)
_DOCUMENT = re.compile(
    r"(read[ _]?me|licen[cs]e|notes?)([ _-].*)?(\.txt|\.md)?|thumbs\.db|desktop\.ini", re.IGNORECASE
)
#: Likely to be recordings, so that skipping them could lose part of a class.
_UNREADABLE = (".xls", ".xlsx", ".tdms", ".h5", ".hdf5", ".npz", ".uff", ".unv", ".gz", ".flac")


@register_data("recordings")
class Recordings(VibrationData):
    """Your own files: a folder or archive with a subfolder per class, or a manifest CSV."""

    root: str
    sample_rate: Positive | None = None
    variable: str | None = None

    def recordings(self) -> list[Recording]:
        return self._contents[0]

    def faults(self) -> dict[str, tuple[str, ...]]:
        return self._contents[1]

    def selection(self) -> Selection:
        return Selection(self.channels, sample_rate=self.sample_rate, variable=self.variable)

    @cached_property
    def _contents(self) -> tuple[list[Recording], dict[str, tuple[str, ...]]]:
        root = unpacked(Path(self.root).expanduser())
        if root.is_file():
            return read_manifest(root)
        if not root.is_dir():
            raise UserError(f"There is no folder or file '{self.root}'. Check data.root.")
        files = [path for path in visible_files(root) if not _DOCUMENT.fullmatch(path.name)]
        manifests = [path for path in files if path.name.lower() == "manifest.csv"]
        if len(manifests) == 1:
            return read_manifest(manifests[0])
        return _class_folders(root, files), {}


def _class_folders(root: Path, files: list[Path]) -> list[Recording]:
    nested = [path for path in files if path.parent != root and _is_recording(path)]
    for path in files:
        if path.parent != root and path.suffix.lower() in _UNREADABLE:
            raise UserError(
                f"{path} has no readable format. Save it as one of {', '.join(SUFFIXES)}, "
                "or move it out of the class folders."
            )
    if not nested:
        raise UserError(
            f"'{root}' has no subfolders with recordings ({', '.join(SUFFIXES)}). Put each class's "
            "files in a folder named after it, or give a manifest CSV as data.root."
        )
    # Archives often wrap the class folders in one more folder.
    top = Path(commonpath([path.parent for path in nested]))
    routes = {path: path.relative_to(top).parts[:-1] for path in nested if path.parent != top}
    routes = routes or dict.fromkeys(nested, (top.name,))
    if skipped := [path for path in files if path not in routes]:
        _log.warning(
            "Skipped %d file(s) that are no class's recordings: %s", len(skipped), skipped[0]
        )
    if all(len(route) > 1 and split_named(route[0]) for route in routes.values()):
        rows = [Recording(path, to[1], split=split_named(to[0])) for path, to in routes.items()]
    else:
        rows = [Recording(path, route[0]) for path, route in routes.items()]
    return sorted(rows, key=lambda row: row.label)


def _is_recording(path: Path) -> bool:
    if path.suffix.lower() == ".txt" and path.stat().st_size < 4096:
        try:
            open_file(path, None)
        except NoNumbersError:
            return False
    return path.suffix.lower() in SUFFIXES
