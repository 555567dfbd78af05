"""The DataModule that every dataset shares: a dataset supplies only its table of recordings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from gearzoo.core.names import class_numbers
from gearzoo.core.spec import DataSpec
from gearzoo.data.augment import Augmentation
from gearzoo.data.dataset import Dataset
from gearzoo.data.kinematics import Kinematics
from gearzoo.data.loader import ByRecording, TrainingLoader, WindowLoader, evaluation_batch
from gearzoo.data.windows import Indices, Windows


@dataclass(frozen=True)
class _Served:
    classes: tuple[str, ...] = ()
    batch_size: int = 64
    kinematics: Kinematics | None = None


class VibrationData(Dataset):
    """Subclass this, declare options as annotated attributes, and implement `recordings`.

    Args:
        options: Its own, and those of every dataset, which `gearzoo list data NAME` describes.

    Example:
        >>> class Rig(gearzoo.VibrationData):
        ...     root: str
        ...
        ...     def recordings(self):
        ...         files = sorted(Path(self.root).glob("*/*"))
        ...         return [gearzoo.Recording(path, path.parent.name) for path in files]
    """

    # No option: `serve` sets it for the model at hand.
    _served = _Served()

    def serve(
        self,
        spec: DataSpec | None = None,
        orders: Sequence[str] | None = None,
        batch_size: int = 64,
    ) -> Kinematics | None:
        """Make the loaders suit a model with this input, which may require some orders."""
        spec = spec or self.spec
        class_numbers(self.spec.classes, spec.classes)
        self._served = _Served(
            spec.classes, batch_size, self.signal_source.kinematics(spec, orders)
        )
        return self._served.kinematics

    def loader(self, windows: Windows) -> WindowLoader:
        """These windows as they are, in order, on the CPU."""
        batch_size = evaluation_batch(self.spec)
        return WindowLoader(
            self.corpus.tensor(),
            *self._indices(windows),
            batch_size,
            kinematics=self._served.kinematics,
            by_recording=self._by_recording(),
        )

    def fitting_loader(self) -> WindowLoader:
        """The training windows, unaugmented, in an order of which any beginning is a sample."""
        return self.loader(self.windows["train"].shuffled())

    def validation_sample(self) -> WindowLoader:
        return self.loader(self.windows["val"].shuffled())

    def train_dataloader(self) -> TrainingLoader:
        return self._training_loader(self.windows["train"], self.balance)

    def unlabelled_loader(self, labels: Tensor | None = None) -> TrainingLoader:
        """Shuffled unlabelled windows. They come with these labels, evenly, or else all with 0."""
        loader = self._training_loader(self.unlabelled_windows, balance=True)
        return replace(loader, labels=torch.zeros_like(loader.labels) if labels is None else labels)

    def val_dataloader(self) -> WindowLoader:
        # Shuffled, so that `limit_val_batches` still sees every class.
        return self._evaluation_loader(self.windows["val"].shuffled())

    def test_dataloader(self) -> WindowLoader:
        return self._evaluation_loader(self.windows["test"])

    def predict_dataloader(self) -> WindowLoader:
        return self.test_dataloader()

    def prepare_data(self) -> None:
        self.describe()

    def teardown(self, stage: str) -> None:
        vars(self).pop("_gpu_samples", None)

    def __getstate__(self) -> dict[str, object]:
        # Another process maps the cache itself, instead of receiving a copy of the signals.
        heavy = ("signal_source", "_gpu_samples")
        return {name: value for name, value in vars(self).items() if name not in heavy}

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

    def _training_loader(self, windows: Windows, balance: bool) -> TrainingLoader:
        return TrainingLoader(
            self._resident_samples(),
            *self._indices(windows),
            self._served.batch_size,
            *self._place(),
            slack=torch.from_numpy(windows.slack * self.fresh_offsets),
            kinematics=self._served.kinematics,
            by_recording=self._by_recording(domain=self.domains),
            balance=balance,
            augmentation=Augmentation(self.noise, self.gain, self.flip),
        )

    def _by_recording(self, **more: Indices) -> ByRecording:
        return ByRecording(self.corpus.offsets, {"rpm": self.signal_source.speeds, **more})

    def _evaluation_loader(self, windows: Windows) -> WindowLoader:
        samples = self._resident_samples()
        batch_size = evaluation_batch(self.spec) * (8 if samples.is_cuda else 1)
        return WindowLoader(
            samples,
            *self._indices(windows),
            batch_size,
            *self._place(),
            self._served.kinematics,
            self._by_recording(),
        )

    def _indices(self, windows: Windows) -> tuple[int, Tensor, Tensor]:
        starts = self.corpus.offsets[windows.recording] + windows.start
        labels = self.labels(windows, self._served.classes)
        return self.window, torch.from_numpy(starts), torch.from_numpy(labels)

    def _place(self) -> tuple[int, int]:
        return (self.trainer.global_rank, self.trainer.world_size) if self.trainer else (0, 1)
