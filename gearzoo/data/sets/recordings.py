"""Users' own recordings."""

from collections import Counter
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Annotated

from gearzoo.config.schema import Added, Positive
from gearzoo.core.registry import register_data
from gearzoo.data.class_folders import recordings_under
from gearzoo.data.listing import manifest_under, read_listing
from gearzoo.data.manifest import Listing
from gearzoo.data.module import VibrationData
from gearzoo.data.opening import Segments, segments_of
from gearzoo.data.recording import Recording
from gearzoo.data.selection import Selection


@register_data("recordings")
class Recordings(VibrationData):
    """Your own files: a folder or archive with a subfolder per class, or a manifest CSV."""

    root: str
    sample_rate: Positive | None = None
    variable: str | None = None
    segments: Annotated[Segments | None, Added] = None

    def recordings(self) -> list[Recording]:
        files = self._listing.recordings
        if not self.segments:
            return files
        counts = Counter(row.label for row in files)
        # A file's segments are one recording's, and stay together if their class has other files.
        return [
            replace(
                part,
                group=row.group or (row.title(0) if row.label and counts[row.label] > 1 else None),
            )
            for row in files
            for part in segments_of(row, self.variable, self.segments)
        ]

    def faults(self) -> dict[str, tuple[str, ...]]:
        return self._listing.faults

    def selection(self) -> Selection:
        return Selection(self.channels, self.sample_rate, self.variable)

    @cached_property
    def _listing(self) -> Listing:
        root = Path(self.root).expanduser()
        if self.healthy_only and root.is_dir() and not manifest_under(root):
            files = recordings_under(root)
            if files and all(file.parent == root for file in files):  # No class needs naming.
                return Listing([Recording(file, self.healthy or "healthy") for file in files])
        return read_listing(root)
