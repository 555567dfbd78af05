"""What the speed benchmarks share."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import psutil

Row = dict[str, Any]


@dataclass(frozen=True)
class Setup:
    root: str
    rounds: int
    epochs: int | None
    device: str
    aeon_python: str
    scratch: Path

    def fresh(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def train(self, *settings: object) -> tuple[float, Row]:
        """The seconds that a whole `gearzoo train` takes, with W&B on, and its summary."""
        output = self.fresh()
        fixed = [f"output={output}", "wandb.mode=offline", f"trainer.accelerator={self.device}"]
        seconds = timed(gearzoo("train", *settings, *fixed))[0]
        return seconds, json.loads((output / "summary.json").read_text()) | {"output": output}

    def alternate(self, *sides: Callable[[], dict[str, float]]) -> list[dict[str, float]]:
        """Run the sides in turn, round after round, and return the medians of their figures."""
        rounds = [[side() for side in sides] for _ in range(self.rounds)]
        return [{key: median(r[key] for r in runs) for key in runs[0]} for runs in zip(*rounds)]


def gearzoo(*arguments: object) -> list[str]:
    return [sys.executable, "-m", "gearzoo", *map(str, arguments)]


def timed(command: list[str]) -> tuple[float, str]:
    start = time.perf_counter()
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(f"{' '.join(command)} failed:\n{result.stderr[-3000:]}")
    return time.perf_counter() - start, result.stdout


def seconds_of(work: Callable[[], object]) -> dict[str, float]:
    start = time.perf_counter()
    work()
    return {"seconds": time.perf_counter() - start}


def watched(command: list[str]) -> tuple[float, list[float]]:
    """Seconds, and over time the private megabytes of the command with all its children (Linux)."""
    start, memory = time.perf_counter(), []
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        try:
            family = [p.memory_info() for p in (process, *process.children(recursive=True))]
            memory.append(sum(usage.rss - usage.shared for usage in family) / 1e6)
        except psutil.NoSuchProcess:
            pass
        time.sleep(0.1)
    if process.returncode:
        raise RuntimeError(f"{' '.join(command[:12])} failed")
    return time.perf_counter() - start, memory


def row(what: str, ours: float, theirs: float | None = None, note: str = "") -> Row:
    return {
        "what": what,
        "gearzoo, s": float(f"{ours:.3g}"),
        "reference, s": theirs and float(f"{theirs:.3g}"),
        "times faster": theirs and float(f"{theirs / ours:.3g}"),
        "note": note,
    }
