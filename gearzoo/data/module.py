"""The DataModule that every dataset shares: a dataset supplies only its table of recordings."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, ClassVar, dataclass_transform

import numpy as np
import torch
from lightning import LightningDataModule
from pydantic import Field
from torch import Tensor

from gearzoo.data import splits
from gearzoo.data.augment import Augmentation
from gearzoo.data.corpus import Corpus, Selection, check_lengths, load_corpus
from gearzoo.data.loader import TrainingLoader, WindowLoader, evaluation_batch
from gearzoo.data.recording import SPLITS, Recording, Split
from gearzoo.data.windows import Indices, Windows, cut, training_stride
from gearzoo.errors import UserError, unknown
from gearzoo.files import digest
from gearzoo.options import Count, Index, NonNegative
from gearzoo.spec import DataSpec

Channels = Annotated[tuple[Index | str, ...], Field(min_length=1)]


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(field,))
class _Options(LightningDataModule):
    """Turns the annotated attributes of each subclass into keyword arguments."""

    def __init_subclass__(cls) -> None:
        dataclass(cls, kw_only=True, eq=False, repr=False, init="__init__" not in vars(cls))

    def __post_init__(self) -> None:
        super().__init__()


class VibrationData(_Options):
    """Subclass this, declare options as annotated attributes, and implement `recordings`."""

    window: Count = 2048
    channels: Channels | None = None
    protocol: str = "recording"
    holdout: str | None = None
    split_seed: Index = 0
    stride: Count | None = None
    fresh_offsets: bool = True
    balance: bool = True
    noise: NonNegative = 0.0
    gain: NonNegative = 0.0
    flip: bool = False

    #: Figures from simulated data are labelled so wherever they appear.
    simulated: ClassVar[bool] = False

    def recordings(self) -> Sequence[Recording]:
        """The dataset's table. Classes are numbered in their order of first appearance."""
        raise NotImplementedError

    def faults(self) -> dict[str, tuple[str, ...]]:
        """The component faults of each class, if they are known."""
        return {}

    def selection(self) -> Selection:
        return Selection(self.channels)

    def split(self) -> tuple[dict[Split, Windows], str]:
        """The windows of each split under `protocol`, and how they were chosen, in words."""
        common = (self.table, self.corpus, self.window, self.split_seed)
        if self.protocol == "recording":
            partition = splits.hold_out_recordings(*common)
        elif self.protocol in self.condition_names:
            partition = splits.hold_out_condition(*common, self.protocol, self.holdout)
        else:
            raise unknown("data.protocol", self.protocol, ["recording", *self.condition_names])
        strides = {
            "train": self.stride or training_stride(partition.spans["train"], self.window),
            "val": max(1, self.window // 2),
            "test": self.window,
        }
        windows = {s: cut(partition.spans[s], self.window, strides[s]) for s in SPLITS}
        return windows, partition.description

    @cached_property
    def table(self) -> list[Recording]:
        table = list(self.recordings())
        if not table:
            raise UserError(f"{type(self).__name__} found no recordings. Check data.root.")
        return table

    @cached_property
    def corpus(self) -> Corpus:
        if self.channels and len(set(self.channels)) < len(self.channels):
            raise UserError(f"data.channels={list(self.channels)} repeats a channel. List it once.")
        corpus = load_corpus(self.table, self.selection())
        check_lengths(corpus, self.window)
        return corpus

    @cached_property
    def spec(self) -> DataSpec:
        classes = tuple(dict.fromkeys(str(recording.label) for recording in self.table))
        return DataSpec(
            channels=len(self.corpus.columns),
            window=self.window,
            classes=classes,
            sample_rate=self.corpus.sample_rate,
            columns=tuple(self.corpus.columns),
            column_names=tuple(self.corpus.column_names),
            faults={name: parts for name, parts in self.faults().items() if name in classes},
            variable=self.selection().variable,
        )

    @property
    def condition_names(self) -> list[str]:
        return list(dict.fromkeys(name for row in self.table for name in row.conditions))

    @property
    def windows(self) -> dict[Split, Windows]:
        return self._checked_split[0]

    def labels(self, windows: Windows) -> Indices:
        number = {name: index for index, name in enumerate(self.spec.classes)}
        return np.array([number[str(row.label)] for row in self.table])[windows.recording]

    def describe(self) -> dict[str, Any]:
        """What a run records about its data. The fingerprints cover samples, labels and split."""
        prints = {split: self._fingerprint(self.windows[split]) for split in SPLITS}
        return {
            "protocol": self.protocol,
            "split": self._checked_split[1],
            "simulated": self.simulated,
            "classes": list(self.spec.classes),
            "window": self.window,
            "channels": list(self.spec.columns),
            "sample_rate": self.spec.sample_rate,
            "windows": {split: len(self.windows[split]) for split in SPLITS},
            "fingerprint": digest(prints),
            "test_fingerprint": prints["test"],
        }

    def seen_recordings(self) -> dict[str, int]:
        """For each recording's content hash, the sample up to which it trains or validates."""
        reach = np.zeros(len(self.table), dtype=np.int64)
        for windows in (self.windows["train"], self.windows["val"]):
            np.maximum.at(reach, windows.recording, windows.start + windows.slack + self.window)
        return {content: end for content, end in zip(self.corpus.digests, reach.tolist()) if end}

    def prepare_data(self) -> None:
        self.describe()

    def loader(self, windows: Windows) -> WindowLoader:
        """These windows as they are, in order, on the CPU."""
        batch_size = evaluation_batch(self.spec)
        return WindowLoader(self.corpus.tensor(), *self._indices(windows), batch_size)

    def fitting_loader(self) -> WindowLoader:
        """The training windows, unaugmented, in an order of which any beginning is a sample."""
        return self.loader(self.windows["train"].shuffled())

    def train_dataloader(self) -> TrainingLoader:
        train = self.windows["train"]
        recipe = getattr(self.trainer and self.trainer.lightning_module, "recipe", None)
        return TrainingLoader(
            self._resident_samples(),
            *self._indices(train),
            getattr(recipe, "batch_size", 64),
            *self._place(),
            slack=torch.from_numpy(train.slack * self.fresh_offsets),
            balance=self.balance,
            augmentation=Augmentation(self.noise, self.gain, self.flip),
        )

    def val_dataloader(self) -> WindowLoader:
        return self._evaluation_loader("val")

    def test_dataloader(self) -> WindowLoader:
        return self._evaluation_loader("test")

    def predict_dataloader(self) -> WindowLoader:
        return self._evaluation_loader("test")

    def teardown(self, stage: str) -> None:
        vars(self).pop("_gpu_samples", None)

    def __getstate__(self) -> dict[str, Any]:
        # Another process maps the cache itself, instead of receiving a copy of the signals.
        heavy = ("corpus", "_gpu_samples")
        return {name: value for name, value in vars(self).items() if name not in heavy}

    @cached_property
    def _checked_split(self) -> tuple[dict[Split, Windows], str]:
        if self.holdout is not None and self.protocol in ("recording", "paper"):
            raise UserError(
                f"data.holdout={self.holdout} needs data.protocol set to the condition to hold "
                f"out, one of: {', '.join(self.condition_names) or 'none in this dataset'}."
            )
        if self.spec.num_classes < 2:
            raise UserError(f"'{self.spec.classes[0]}' is the only class. Training needs two.")
        windows, description = self.split()
        sides: dict[int, set[Split]] = defaultdict(set)
        for split in SPLITS:
            for recording in np.unique(windows[split].recording).tolist():
                sides[recording].add(split)
        splits.check_duplicates(self.table, self.corpus, sides)
        if not len(windows["test"]):
            raise UserError("No recording is marked 'test'. Mark some, or mark none at all.")
        trained = set(np.unique(self.labels(windows["train"])).tolist())
        for label, name in enumerate(self.spec.classes):
            if label not in trained:
                raise UserError(
                    f"Class '{name}' has nothing to train on ({description}). "
                    "Add a training recording of it, or leave the class out."
                )
        return windows, description

    def _resident_samples(self) -> Tensor:
        """The corpus on the Trainer's GPU if it fits easily, so that no step copies to it."""
        running = self.trainer is not None and not self.trainer.state.stopped
        device = self.trainer.strategy.root_device if self.trainer and running else None
        samples = self.corpus.tensor()
        if device is None or device.type != "cuda":
            return samples
        if "_gpu_samples" not in vars(self):
            fits = samples.nbytes < torch.cuda.mem_get_info(device)[0] // 16
            self._gpu_samples = samples.to(device) if fits else samples
        return self._gpu_samples

    def _evaluation_loader(self, split: Split) -> WindowLoader:
        # Shuffled, so that `limit_val_batches` still sees every class.
        windows = self.windows[split].shuffled() if split == "val" else self.windows[split]
        samples = self._resident_samples()
        batch_size = evaluation_batch(self.spec) * (8 if samples.is_cuda else 1)
        return WindowLoader(samples, *self._indices(windows), batch_size, *self._place())

    def _indices(self, windows: Windows) -> tuple[int, Tensor, Tensor]:
        starts = self.corpus.offsets[windows.recording] + windows.start
        return self.window, torch.from_numpy(starts), torch.from_numpy(self.labels(windows))

    def _place(self) -> tuple[int, int]:
        return (self.trainer.global_rank, self.trainer.world_size) if self.trainer else (0, 1)

    def _fingerprint(self, windows: Windows) -> str:
        contents = np.array([int(d[:15], 16) for d in self.corpus.digests])[windows.recording]
        rows = np.stack([contents, windows.start, self.labels(windows)]).astype("<i8")
        return digest([hashlib.sha256(rows.tobytes()).hexdigest(), self.window, self.spec.classes])
