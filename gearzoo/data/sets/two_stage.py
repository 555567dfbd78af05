"""The University of Connecticut two-stage gearbox (Cao, Zhang and Tang, IEEE Access 6, 2018)."""

import hashlib
import re
from pathlib import Path

import numpy as np

from gearzoo.config.schema import Count
from gearzoo.core.errors import UserError
from gearzoo.core.registry import register_data
from gearzoo.data.cache import cached
from gearzoo.data.download import dataset_root, fetch, missing_data
from gearzoo.data.folders import visible_files
from gearzoo.data.module import VibrationData
from gearzoo.data.readers import read_table
from gearzoo.data.recording import Recording

FILE_NAME = "DataForClassification_TimeDomain.mat"
GIT_BLOB_SHA1 = "5e07080341b3dc42dbd5272b56b8efd009e9871b"
CLASSES = (
    "healthy",
    "missing tooth",
    "root crack",
    "spalling",
    *(f"chipped tip {grade}" for grade in (5, 4, 3, 2, 1)),
)
SAMPLES, PER_CLASS = 3600, 104
_EDITIONS = re.compile(r"dataforclassification_timedomain ?\.mat|gearbox\.csv")


@register_data("two_stage")
class TwoStage(VibrationData):
    """Two-stage gearbox: nine pinion conditions, 104 signals of 3,600 samples each."""

    root: str | None = None
    download: bool = False
    mirror: str = "https://ndownloader.figshare.com/files/11053469"
    window: Count = SAMPLES

    def recordings(self) -> list[Recording]:
        path = self._file()

        def fill(folder: Path) -> None:
            columns = read_table(path, "AccTimeDomain").columns
            # A column is a signal. Flattening the matrix by rows would scramble them.
            signals = np.array([column.values for column in columns], np.float32)
            signals = signals.T if signals.shape[0] == SAMPLES else signals
            if signals.shape != (len(CLASSES) * PER_CLASS, SAMPLES):
                raise UserError(
                    f"{path} holds a {signals.shape[-1]} × {len(signals)} matrix, not the "
                    f"two-stage set's 3600 × 936. Use {FILE_NAME} or Gearbox.csv."
                )
            np.save(folder / "signals.npy", np.ascontiguousarray(signals))

        signals = np.load(cached("two_stage", [path], None, fill) / "signals.npy")
        return [Recording(row, CLASSES[index // PER_CLASS]) for index, row in enumerate(signals)]

    def _file(self) -> Path:
        root = dataset_root(self.root, "two_stage")
        if root.is_file() and root.suffix.lower() in (".mat", ".csv"):
            return root
        for path in visible_files(root):
            if _EDITIONS.fullmatch(path.name.lower()):
                return path
        if not self.download:
            raise missing_data(f"{FILE_NAME} (or Gearbox.csv) was", root)
        fetch(self.mirror, root / FILE_NAME, lambda path: git_blob_sha1(path) == GIT_BLOB_SHA1)
        return root / FILE_NAME


def git_blob_sha1(path: Path) -> str:
    content = path.read_bytes()
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
