"""The labelled release of the 2009 PHM Society Data Challenge."""

import hashlib
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import quote

import numpy as np
from pydantic import BeforeValidator, Field

from gearzoo.core.errors import UserError
from gearzoo.core.orders import bearing_orders, gear_orders, orders_of_class
from gearzoo.core.registry import register_data
from gearzoo.data.channels import Channels
from gearzoo.data.dataset import Dataset
from gearzoo.data.download import dataset_root, fetch, missing_data
from gearzoo.data.folders import visible_files
from gearzoo.data.module import VibrationData
from gearzoo.data.protocols import Division, HeldOut, KFold, Protocol, partition_of
from gearzoo.data.readers import zipped_member
from gearzoo.data.recording import Recording, Split
from gearzoo.data.shafts import PulsesPerTurn
from gearzoo.data.windows import Span, cut

SAMPLE_RATE = 200_000 / 3
MIRROR = (
    "https://raw.githubusercontent.com/mingzhangPHD/Supplementary-Dataset/"
    "10a5e62dab2a00e8dbbe82423af8fa30e12aee65/"
    "PHM2009%20Gearbox/PHM_Society_2009_Competition_Expanded_txt"
)
_SPUR_BEARINGS = ("input inner race", "idler ball", "output outer race")
#: The faults of each case, from case 1 on. Gears are named by their teeth, bearings by their shaft.
FAULTS: dict[str, list[tuple[str, ...]]] = {
    "helical": [
        (),
        ("24T chipped",),
        ("24T broken", "input bearing combination", "idler inner race", "input shaft bent"),
        ("input bearing combination", "idler ball", "input shaft imbalance"),
        ("24T broken", "idler inner race"),
        ("input shaft bent",),
    ],
    "spur": [
        (),
        ("32T chipped", "48T eccentric"),
        ("48T eccentric",),
        ("48T eccentric", "80T broken", "input ball"),
        ("32T chipped", "48T eccentric", "80T broken", *_SPUR_BEARINGS),
        ("80T broken", *_SPUR_BEARINGS, "input shaft imbalance"),
        ("input inner race", "output keyway sheared"),
        ("idler ball", "output outer race", "input shaft imbalance"),
    ],
}
#: From the input gear to the output gear.
_TEETH = {"helical": (16, 48, 24, 40), "spur": (32, 96, 48, 80)}
#: ER-10K: its balls, their diameter and the pitch diameter.
_BEARING = (8, 0.3125, 1.319)
_FILE_NAME = re.compile(r"(helical|spur)[ _](\d)_(\d\d)hz_(high|low)_(\d)\.(txt|zip)")
_PAPER_STRIDE, _PAPER_WINDOWS, _PAPER_TEST_WINDOWS = 500, 500, 1000

Load = Annotated[Literal["low", "high"], BeforeValidator(lambda load: str(load).lower())]
_SOME = Field(min_length=1)


class SecondRepeat(Protocol):
    def divide(self, data: Dataset) -> Division:
        return replace(super().divide(data), description="held-out recordings: repeat 2")


class PaperSizes(SecondRepeat):
    """The ECA-CN paper's numbers of windows, without its overlap of training and test."""

    def divide(self, data: Dataset) -> Division:
        spans: dict[Split | None, list[Span]] = {"train": [], "test": []}
        for index, (row, length) in enumerate(zip(data.table, data.corpus.lengths)):
            if row.split == "train":
                length = min(length, (_PAPER_WINDOWS - 1) * _PAPER_STRIDE + data.window)
            spans[row.split].append(Span(index, 0, length))
        partition_of(data).assign([row.split or "train" for row in data.table])  # Refuses copies.
        overlapping = cut(spans["train"], data.window, _PAPER_STRIDE)
        plain = cut(spans["test"], data.window, data.window)
        generator = np.random.default_rng(data.split_seed)
        val, train = np.split(generator.permutation(len(overlapping)), [len(overlapping) // 9])
        test = np.sort(generator.permutation(len(plain))[:_PAPER_TEST_WINDOWS])
        return Division(
            {"train": overlapping[train], "val": overlapping[val], "test": plain[test]},
            "the paper's sizes: tested on repeat 2; validation overlaps training",
        )


@register_data("phm2009")
class PHM2009(VibrationData):
    """PHM 2009 gearbox: six helical or eight spur cases, five speeds, two loads, two repeats."""

    root: str | None = None
    download: bool = False
    mirror: str = MIRROR
    gear: Literal["helical", "spur"] = "helical"
    speeds: Annotated[tuple[Literal[30, 35, 40, 45, 50], ...], _SOME] = (30, 40, 50)
    loads: Annotated[tuple[Load, ...], _SOME] = ("low",)
    repeats: Annotated[tuple[Literal[1, 2], ...], _SOME] = (1, 2)
    channels: Channels | None = (0, 1)
    pulses_per_turn: PulsesPerTurn = 10

    selecting = ("gear", "speeds", "loads", "repeats")

    def faults(self) -> dict[str, tuple[str, ...]]:
        return {" + ".join(parts) or "healthy": parts for parts in FAULTS[self.gear]}

    def protocols(self) -> dict[str, Protocol]:
        conditions = {name: HeldOut(name) for name in ("speed", "load")}
        return {"recording": SecondRepeat(), "paper": PaperSizes(), "kfold": KFold(), **conditions}

    def recordings(self) -> list[Recording]:
        if isinstance(self.chosen_protocol, SecondRepeat) and set(self.repeats) != {1, 2}:
            raise UserError(f"data.protocol={self.protocol} needs data.repeats=[1,2].")
        root = dataset_root(self.root, "phm2009")
        found = _find_files(root)
        wanted = dict(self._wanted())
        missing = [name for name in wanted if name.lower() not in found]
        if missing and not self.download:
            count = f"{len(missing)} of the {len(wanted)} selected PHM 2009 recordings"
            raise missing_data(f"{count}, such as '{missing[0]}', were", root)
        for name in missing:
            found[name.lower()] = self._download(name, root)
        return [replace(row, signal=found[name.lower()]) for name, row in wanted.items()]

    def _wanted(self) -> Iterator[tuple[str, Recording]]:
        grid = sorted(set(self.speeds)), sorted(set(self.loads)), sorted(set(self.repeats))
        for (case, label), speed, load, repeat in product(enumerate(self.faults(), 1), *grid):
            name = f"{self.gear} {case}_{speed}hz_{load.title()}_{repeat}"
            side: Split | None = "train" if repeat == 1 else "test"
            side = side if isinstance(self.chosen_protocol, SecondRepeat) else None
            yield (
                name,
                Recording(
                    name,
                    label,
                    {"speed": speed, "load": load},
                    SAMPLE_RATE,
                    side,
                    rpm=60 * speed,
                    orders=fault_orders(self.gear),
                ),
            )

    def _download(self, name: str, root: Path) -> Path:
        def is_genuine(path: Path) -> bool:
            # The text's checksum holds for every mirror, however it zipped the file.
            try:
                return text_checksum(path) == checksums()[name]
            except (zipfile.BadZipFile, zlib.error, UserError):
                return False

        relative = f"{name.partition('_')[0]}/{name}.zip"
        fetch(f"{self.mirror.rstrip('/')}/{quote(relative)}", root / relative, is_genuine)
        return root / relative


@cache
def fault_orders(gear: str) -> dict[str, float]:
    """How often each of a gearbox's faults strikes in a turn of its input shaft."""
    teeth = _TEETH[gear]
    train = gear_orders(teeth[:2], teeth[2:])
    shafts = dict(zip(("input", "idler", "output"), (train[f"shaft {n}"] for n in (1, 2, 3))))
    orders = {
        f"{count}T": shafts[s] for count, s in zip(teeth, ("input", "idler", "idler", "output"))
    }
    for name, shaft in shafts.items():
        bearing = bearing_orders(*_BEARING, shaft=shaft)
        orders |= {f"{name} {kind}": bearing[kind] for kind in ("inner", "outer", "ball")}
        orders |= {
            f"{name} shaft": shaft,
            f"{name} keyway": shaft,
            f"{name} bearing": bearing["outer"],
        }
    parts = dict.fromkeys(part for case in FAULTS[gear] for part in case)
    own = {part: orders[orders_of_class(part, (), list(orders))[0]] for part in parts}
    return own | {name: order for name, order in train.items() if name.startswith("mesh")}


def text_checksum(path: Path) -> str:
    with zipfile.ZipFile(path) as archive:
        return hashlib.sha256(archive.read(zipped_member(path, archive))).hexdigest()


@cache
def checksums() -> dict[str, str]:
    lines = Path(__file__).with_suffix(".sha256").read_text(encoding="utf-8").splitlines()
    return {line[66:].removesuffix(".txt"): line[:64] for line in lines}


def _find_files(root: Path) -> dict[str, Path]:
    """The recordings anywhere under `root`, by their name in lower case."""
    found: dict[str, Path] = {}
    for path in visible_files(root):
        if match := _FILE_NAME.fullmatch(path.name.lower()):
            found.setdefault("{} {}_{}hz_{}_{}".format(*match.groups()), path)
    return found
