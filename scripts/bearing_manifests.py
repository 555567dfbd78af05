"""Write the recordings and manifests of the cwru_drive, cwru_fan and bearing_rigs benchmarks.

Usage: python scripts/bearing_manifests.py DIR [ROOT]

ROOT is the folder of the bearing-datasets package, into which this downloads CWRU and MFPT
(0.75 GB) if they are not there. Each set keeps its own licence: see `gearzoo list data public`.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import bearing_datasets
import numpy as np

import gearzoo
from gearzoo.core.tables import Row, to_csv

LABELS = {"normal": "healthy", "inner": "inner", "outer": "outer", "rolling_element": "ball"}
SECONDS = 10
#: The NICE bearing of MFPT's rig: its rollers, their diameter and the pitch diameter.
MFPT_BEARING = (8, 0.235, 1.245)


def cwru(rows: list[Any]) -> Iterator[tuple[Any, Row]]:
    """The sensor at each fault of 7 to 21 mils at 12 kHz, and both ends of one healthy run."""
    for row in rows:
        size = round(row.fault_size_mm / 0.0254)
        faulty = row.sensor_at_fault and row.fs == 12_000 and size in (7, 14, 21)
        if faulty or (row.source_file == "97.mat" and row.channel in ("DE", "FE")):
            orders = {"inner": row.bpfi, "outer": row.bpfo, "ball": 2 * row.bsf, "cage": row.ftf}
            name = f"cwru_{Path(row.source_file).stem}_{row.channel}"
            rig = "cwru_drive" if row.channel == "DE" else "cwru_fan"
            yield row, entry(row, name, rig, size, orders)


def mfpt(rows: list[Any]) -> Iterator[tuple[Any, Row]]:
    """The faults under varied loads."""
    for row in rows:
        if "vload" in row.recording_id:
            orders = gearzoo.bearing_orders(*MFPT_BEARING)
            yield row, entry(row, f"mfpt_{row.recording_id}", "mfpt", None, orders)


def entry(row: Any, name: str, rig: str, size: int | None, orders: dict[str, float]) -> Row:
    facts = {"sample_rate": round(row.fs), "rpm": round(row.speed_rpm), "rig": rig, "size": size}
    named = {f"order.{fault}": round(order, 4) for fault, order in orders.items()}
    return {"file": f"{name}.npy", "label": LABELS[row.fault_type], **facts, **named}


def main(folder: Path, root: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    listed = []
    for select in (cwru, mfpt):
        bearing_datasets.build(select.__name__, root=root)
        dataset = bearing_datasets.open(select.__name__, root=root)
        for row, found in select(list(dataset.metadata().itertuples())):
            signal = dataset.signal(row.signal_id, stop=round(SECONDS * row.fs), dtype=np.float32)
            np.save(folder / str(found["file"]), signal)
            listed.append(found)
    (folder / "manifest.csv").write_text(to_csv(listed), encoding="utf-8")
    for rig in ("cwru_drive", "cwru_fan"):
        faulty = [row for row in listed if row["rig"] == rig and row["label"] != "healthy"]
        (folder / f"{rig}.csv").write_text(to_csv(faulty), encoding="utf-8")


if __name__ == "__main__":
    destination = Path(sys.argv[1])
    main(destination, Path(sys.argv[2]) if len(sys.argv) > 2 else destination / "downloads")
