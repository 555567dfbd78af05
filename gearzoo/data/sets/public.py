"""The field's public datasets, through the `bearing-datasets` package."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any

from gearzoo.config.schema import literal
from gearzoo.core.errors import UserError, import_extra, unknown
from gearzoo.core.registry import register_data
from gearzoo.core.tables import Row
from gearzoo.data.cache import stamp
from gearzoo.data.download import dataset_root
from gearzoo.data.module import VibrationData
from gearzoo.data.readers.table import Column, Role, Table
from gearzoo.data.recording import Part, Recording, condition_text

#: One row of the package's table: one channel of one recording.
Channel = dict[str, Any]
_ORDERS = {
    "inner": ("bpfi", 1),
    "outer": ("bpfo", 1),
    "rolling_element": ("bsf", 2),
    "cage": ("ftf", 1),
}
_PARTS = ("bearing_id", "run_id")
_COMPANIONS = {"speed": Role.SPEED, "tachometer": Role.TACHOMETER, "encoder": Role.TACHOMETER}
_NO_CONDITION = ("dataset", "recording_id", "native_label", "source_file", "channel", "n_samples")
_NO_CONDITION_PREFIXES = ("signal_", "sensor_", "bpf", "bsf", "ftf", "fault_type", "fault_detail")


@register_data("public")
class Public(VibrationData):
    """One of the 69 public sets of the bearing-datasets package, such as seu or cwru."""

    #: A name that `gearzoo list data` shows, or that of a set that you built with the package.
    dataset: str
    #: The package's folder. By default the one that it is set to, or the user's data folder.
    root: str | None = None
    download: bool = False
    #: For columns of the package's table, the values to keep.
    where: dict[str, tuple[str, ...] | str] | None = None
    #: The column of the classes. By default fault_detail where there is one, and else fault_type.
    label: str | None = None

    selecting = ("dataset", "where")

    @classmethod
    def catalogue(cls) -> list[Row]:
        package = import_extra("bearing_datasets", "public")
        specs = map(import_module("bearing_datasets.build").load_spec, package.list_datasets())
        keys = {"dataset": "name", "size": "size", "licence": "license", "citation": "citation"}
        return [
            {ours: " ".join(spec.get(k, "").split()) for ours, k in keys.items()} for spec in specs
        ]

    def recordings(self) -> list[Recording]:
        return [replace(r, group=None) if r.label in self._ungrouped else r for r in self._grouped]

    def faults(self) -> dict[str, tuple[str, ...]]:
        kinds = defaultdict(set)
        for channels in self._selected.values():
            kinds[self._label(channels[0])].add(channels[0]["fault_type"])
        if any(len(found) > 1 for found in kinds.values()):
            return {}
        return {
            label: tuple(sorted(set(found.pop().split("+")) - {"normal"}))
            for label, found in kinds.items()
        }

    def remarks(self) -> list[str]:
        shared = f"The same physical parts train and test in: {', '.join(sorted(self._ungrouped))}."
        cite = f"Cite: {' '.join(self._opened.cite().split())}"
        return [shared, cite] if self._ungrouped else [cite]

    @cached_property
    def _opened(self) -> Any:
        package = import_extra("bearing_datasets", "public")
        root = dataset_root(self.root or package.get_root()[0], "public")
        if not (root / self.dataset / "manifest.json").is_file():
            built = [path.parent.name for path in root.glob("*/manifest.json")]
            if self.dataset not in package.list_datasets():
                raise unknown("data.dataset", self.dataset, [*built, *package.list_datasets()])
            if not self.download:
                facts = next(row for row in self.catalogue() if row["dataset"] == self.dataset)
                raise UserError(
                    f"'{self.dataset}' is not built under '{root}'. Point data.root at it, or add "
                    f"data.download=true ({facts['size']}; licence: {facts['licence']})."
                )
            try:
                package.build(self.dataset, root=root)
            except (OSError, RuntimeError, ValueError) as error:
                raise UserError(
                    f"Could not fetch '{self.dataset}' ({error}). Run the command again."
                ) from error
        return package.open(self.dataset, root=root)

    @cached_property
    def _selected(self) -> dict[str, list[Channel]]:
        """The channels to read, by recording."""
        rows: list[Channel] = self._opened.metadata().to_dict("records")
        if self.label and self.label not in rows[0]:
            raise unknown("data.label", self.label, rows[0])
        for column, wanted in (self.where or {}).items():
            rows = _matching(rows, column, wanted)
        named = [channel for channel in self.channels or () if isinstance(channel, str)]
        if missing := set(named) - {row["channel"] for row in rows}:
            raise unknown("channel", min(missing), dict.fromkeys(row["channel"] for row in rows))
        sensors = [
            r
            for r in rows
            if r["channel"] in named
            or (not named and r.get("quantity", "acceleration") == "acceleration")
        ]
        if not sensors:
            choices = ", ".join(dict.fromkeys(row["channel"] for row in rows))
            raise UserError(
                f"This selection has no accelerometer. Set data.channels to some of: {choices}."
            )
        by_recording = defaultdict(list)
        for row in sensors:
            by_recording[row["recording_id"]].append(row)
        shared = set.intersection(
            *({row["channel"] for row in found} for found in by_recording.values())
        )
        if named or not shared:  # With none in common, such as the sensor at each fault, by place.
            return by_recording
        return {
            key: [row for row in found if row["channel"] in shared]
            for key, found in by_recording.items()
        }

    @cached_property
    def _grouped(self) -> list[Recording]:
        everything = self._opened.metadata()
        companions = defaultdict(list)
        for row in everything.to_dict("records"):
            if row.get("quantity") in _COMPANIONS:
                companions[row["recording_id"]].append(row)
        firsts = [channels[0] for channels in self._selected.values()]
        columns = [
            c
            for c in firsts[0]
            if c not in _NO_CONDITION and not c.startswith(_NO_CONDITION_PREFIXES)
        ]
        varying = [c for c in columns if c == self.protocol or len({row[c] for row in firsts}) > 1]
        rows = [
            self._recording(found, companions[key], varying)
            for key, found in self._selected.items()
        ]
        return sorted(rows, key=lambda row: row.label)

    @cached_property
    def _ungrouped(self) -> set[str]:
        """The classes whose parts cannot be held out: there is one, or the protocol parts it."""
        parts, values = defaultdict(set), defaultdict(set)
        for row in self._grouped:
            if row.group:
                parts[row.label].add(row.group)
                values[row.group].add(row.condition(self.protocol))
        by_condition = self.protocol in self._grouped[0].conditions
        return {
            label
            for label, found in parts.items()
            if (any(len(values[part]) > 1 for part in found) if by_condition else len(found) == 1)
        }

    def _label(self, row: Channel) -> str:
        if self.label or row["fault_type"] == "normal":
            return str(row[self.label or "fault_type"])
        return str(row.get("fault_detail", row["fault_type"]))

    def _recording(
        self, channels: list[Channel], companions: list[Channel], conditions: list[str]
    ) -> Recording:
        first, path = channels[0], self._opened.path / "manifest.json"
        if len({row["fs"] for row in channels}) > 1:
            rates = ", ".join(f"{row['channel']} at {row['fs']:g} Hz" for row in channels)
            raise UserError(
                f"{first['recording_id']} has {rates}. Choose one rate with data.channels."
            )
        beside = [
            r for r in companions if r["n_samples"] == first["n_samples"] and r not in channels
        ]
        name = f"{first['recording_id']}/{'+'.join(row['channel'] for row in channels)}"
        steady = first.get("speed_profile", "constant") in ("constant", "unknown")
        part = next(
            (str(first[c]) for c in _PARTS if first.get(c) not in (None, "none", "unknown")), None
        )
        return Recording(
            Part(path, name, partial(_read, path, channels, beside)),
            self._label(first),
            {column: _plain(first[column]) for column in conditions},
            float(first["fs"]),
            group=part,
            rpm=(_positive(first.get("speed_rpm")) or None) if steady else None,
            orders={k: n * v for k, (c, n) in _ORDERS.items() if (v := _positive(first.get(c)))},
        )


def _matching(rows: list[Channel], column: str, wanted: Iterable[str] | str) -> list[Channel]:
    if column not in rows[0]:
        raise unknown("column in data.where", column, rows[0])
    values = literal(wanted) if isinstance(wanted, str) and wanted.startswith("[") else wanted
    keys = {condition_text(str(v)): v for v in ([values] if isinstance(values, str) else values)}
    known = {condition_text(str(row[column])) for row in rows}
    if missing := keys.keys() - known:
        raise unknown(f"value of {column}", keys[min(missing)], sorted(known)[:40])
    return [row for row in rows if condition_text(str(row[column])) in keys]


def _plain(value: object) -> str:
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _positive(value: object) -> float:
    return float(value) if isinstance(value, int | float) and value > 0 else 0.0


def _read(manifest: Path, channels: list[Channel], companions: list[Channel]) -> Table:
    dataset, length = _dataset(manifest, stamp(manifest)), min(row["n_samples"] for row in channels)
    roles = [Role.SENSOR] * len(channels) + [_COMPANIONS[row["quantity"]] for row in companions]
    return Table(
        [
            Column(
                dataset.signal(row["signal_id"], stop=length),
                row["channel"],
                row.get("unit", ""),
                role=role,
            )
            for row, role in zip([*channels, *companions], roles)
        ]
    )


@lru_cache(maxsize=1)
def _dataset(manifest: Path, _: object) -> Any:
    return import_extra("bearing_datasets", "public").Dataset(manifest.parent)
