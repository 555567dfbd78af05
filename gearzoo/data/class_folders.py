"""A folder with a subfolder per class."""

import logging
import re
from collections.abc import Sequence
from os.path import commonpath
from pathlib import Path

from gearzoo.core.errors import UserError
from gearzoo.data.folders import visible_files, visible_folders
from gearzoo.data.manifest import split_named, with_usual_labels
from gearzoo.data.readers import SUFFIXES, format_of, read_table
from gearzoo.data.readers.layout import NoNumbersError
from gearzoo.data.recording import Recording

_log = logging.getLogger(__name__)
_DOCUMENT = re.compile(r"read[ _]?me.*|licen[cs]e.*|notes?([ _.-].*)?", re.IGNORECASE)
_SYSTEM_FILES = ("thumbs.db", "desktop.ini")
_NO_CLASS = re.compile(
    r"docs?|documentation|images?|figures?|photos?|plots?|notes?|notebooks|scripts?|src|configs?"
    r"|runs|reports?|results|meta(data)?",
    re.IGNORECASE,
)
#: Likely to be recordings, so that skipping them could lose part of a class.
_UNREADABLE = re.compile(
    r"\.(gz|bz2|7z|rar|flac|mp3|bin|raw|pkl|pickle|pt|feather|dxd|d7d|mf4|mdf)"
)
_SHORT_TEXT_BYTES = 4096


def recordings_under(root: Path) -> list[Path]:
    """The files that hold signals, in any depth. Notes and gearzoo's own output are not."""
    return [path for path in visible_files(root) if _is_recording(path)]


def read_class_folders(root: Path) -> list[Recording]:
    files = [path for path in visible_files(root) if path.name.lower() not in _SYSTEM_FILES]
    nested = [path for path in files if path.parent != root and _is_recording(path)]
    for path in files:
        if path.parent != root and _UNREADABLE.fullmatch(path.suffix.lower()):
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
    if not routes:
        top, routes = top.parent, dict.fromkeys(nested, (top.name,))
    if skipped := [p for p in files if p not in routes and not _DOCUMENT.fullmatch(p.name)]:
        _log.warning(
            "Skipped %d file(s) that are no class's recordings: %s", len(skipped), skipped[0]
        )
    rows = _labelled(top, routes)
    return sorted(with_usual_labels(rows), key=lambda row: row.label)


def _labelled(top: Path, routes: dict[Path, tuple[str, ...]]) -> list[Recording]:
    outer = [route[0] for route in routes.values()]
    if not any(map(split_named, outer)):
        _check_filled([top], {top / name for name in outer})
        inner = [split_named(route[1]) if len(route) > 1 else None for route in routes.values()]
        sides = inner if "test" in inner else [None] * len(inner)
        return [
            Recording(path, label, split=side) for path, label, side in zip(routes, outer, sides)
        ]
    for path, route in routes.items():
        if not split_named(route[0]):
            split = next(filter(split_named, outer))
            raise UserError(
                f"'{top / split}' is a split, and '{route[0]}' beside it is not. Put the class "
                "folders inside train, val and test, or list the files in a manifest."
            )
        if len(route) == 1:
            raise UserError(
                f"{path} has no class: the files in '{route[0]}' must lie in a folder per class. "
                "Sort them, or move them out and diagnose them with `gearzoo predict`."
            )
    # One split may lack a class that another has.
    labels, splits = {route[1] for route in routes.values()}, [top / name for name in set(outer)]
    _check_filled(splits, {split / label for split in splits for label in labels})
    return [Recording(path, to[1], split=split_named(to[0])) for path, to in routes.items()]


def _check_filled(parents: Sequence[Path], filled: set[Path]) -> None:
    for folder in (folder for parent in parents for folder in visible_folders(parent)):
        if folder not in filled and not _NO_CLASS.fullmatch(folder.name):
            raise UserError(
                f"The class folder '{folder}' has no readable recording ({', '.join(SUFFIXES)}). "
                "Add its recordings, or move it away if it is no class."
            )


def _is_recording(path: Path) -> bool:
    if format_of(path) != ".txt":
        return format_of(path) in SUFFIXES
    is_short, is_document = path.stat().st_size < _SHORT_TEXT_BYTES, _DOCUMENT.fullmatch(path.name)
    if not (is_short or is_document or path.suffix.lower() != ".txt"):
        return True
    try:
        rows = len(read_table(path).columns[0].values)
    except UserError as error:
        return not (is_document or isinstance(error, NoNumbersError) or not path.suffix)
    return not is_document or rows >= 64
