"""The contract that every model must meet, built in or plug-in."""

import math
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import torch
from lightning import Trainer
from torch.utils.data import DataLoader, TensorDataset

from gearzoo.config import overrides as configs
from gearzoo.config.overrides import Overrides
from gearzoo.config.resolution import resolve
from gearzoo.config.run import RunConfig
from gearzoo.config.trainer import quiet_lightning, trainer_arguments
from gearzoo.core.batch import Batch
from gearzoo.core.errors import UserError
from gearzoo.core.registry import MODELS
from gearzoo.core.spec import DataSpec
from gearzoo.models.checkpoint import load_model, save_model
from gearzoo.models.classifier import Classifier
from gearzoo.models.detector import Detector
from gearzoo.models.factory import build_model
from gearzoo.training.epoch_log import reseed

_SPEC = DataSpec(channels=2, window=2048, classes=("low", "middle", "high"), sample_rate=20_000)


def check_model(name: str, overrides: Overrides = ()) -> dict[str, str | None]:
    """Each check's name, with what is wrong, or with None if it passed."""
    config = resolve(configs.load(None, overrides, {"model": name}))
    contract = _Contract(config)
    contract.build(contract.spec)  # Bad options are the user's error, not a failed check.
    checks: dict[str, Callable[[], None]] = {
        "gives one score per window and class": contract.shapes,
        "has finite gradients": contract.gradients,
        "learns a tiny set": contract.learns,
        "predicts each window on its own": contract.independence,
        "reloads from its checkpoint": contract.checkpoint,
        "explains a window that is too short": contract.short_window,
    }
    problems: dict[str, str | None] = {}
    for title, check in checks.items():
        try:
            check()
            problems[title] = None
        except Exception as error:
            kind = "" if isinstance(error, _BreachError) else f"{type(error).__name__}: "
            problems[title] = f"{kind}{error}"
    return problems


class _BreachError(Exception):
    pass


def _require(holds: object, problem: str) -> None:
    if not holds:
        raise _BreachError(problem)


def tiny_set(spec: DataSpec, count: int = 48) -> tuple[torch.Tensor, torch.Tensor]:
    """A tone per class, in noise, with varied offsets."""
    labels = torch.arange(count) % spec.num_classes
    cycles = (0.02 + 0.3 * labels / spec.num_classes)[:, None, None] * torch.arange(spec.window)
    tones = torch.sin(2 * math.pi * (cycles + torch.rand(count, spec.channels, 1)))
    return tones + 0.3 * torch.randn_like(tones) + 0.1 * torch.randn(count, 1, 1), labels


class _Contract:
    def __init__(self, config: RunConfig) -> None:
        self.config = config
        cls, window = MODELS.get(config.model.name), int(str(config.data.options["window"]))
        orders = getattr(cls, "required_orders", None)
        self.spec = replace(
            _SPEC, window=window, orders=orders if isinstance(orders, tuple) else ()
        )
        reseed(0)
        self.windows, self.labels = tiny_set(self.spec)
        self.learned = self.windows, self.labels
        if issubclass(cls, Detector):
            self.labels = self.labels.clamp(max=1)
            healthy = tiny_set(self.spec, 144)[0][::3]
            self.learned = healthy, torch.zeros(len(healthy), dtype=torch.long)
        self.trained: Classifier | None = None

    def build(self, spec: DataSpec) -> Classifier:
        model = build_model(self.config, spec)
        model.recipe = replace(model.recipe, schedule="constant")
        return model

    @torch.no_grad()
    def shapes(self) -> None:
        for spec in (self.spec, replace(self.spec, channels=1, classes=tuple("abcde"), faults={})):
            model = self.build(spec).eval()
            for count in (1, 7):
                windows, labels = tiny_set(spec, count)
                shape, wanted = (
                    tuple(_scores(model, windows).shape),
                    (count, model.spec.num_classes),
                )
                _require(shape == wanted, f"scores have shape {shape}, not {wanted}")
                with model.unlogged():
                    losses = model.step(*_batch(model, windows, labels))[0]
                _require(losses.shape == (count,), "`loss` must give one value per window")

    def gradients(self) -> None:
        model = self.build(self.spec)
        model.fit_layers([Batch.of(_batch(model, *self.learned))])
        silent = torch.cat([self.windows[1:], torch.zeros_like(self.windows[:1])])
        with model.unlogged():
            loss = model.step(*_batch(model, silent, self.labels))[0].mean()
        _require(loss.isfinite(), "the loss is not finite on a batch with one silent window")
        if model.parameter_count:
            loss.backward()
        for name, parameter in model.named_parameters():
            finite = parameter.grad is None or parameter.grad.isfinite().all()
            _require(finite, f"the gradient of {name} is not finite")

    def learns(self) -> None:
        quiet_lightning()
        self.trained = model = self.build(self.spec)
        loader = DataLoader(
            TensorDataset(*_batch(model, *self.learned)), batch_size=12, shuffle=True
        )
        validation = DataLoader(TensorDataset(*_batch(model, self.windows, self.labels)), 48)
        for epochs in (8, 40):
            arguments = trainer_arguments(self.config.trainer, epochs)
            arguments["max_epochs"] = epochs
            Trainer(**arguments, enable_checkpointing=False).fit(model, loader, validation)
            with torch.no_grad():
                accuracy = (
                    (_scores(model.eval(), self.windows).argmax(1) == self.labels).float().mean()
                )
            if accuracy >= 0.9:
                return
        raise _BreachError(f"it reached only {accuracy:.0%} on three plain tones")

    @torch.no_grad()
    def independence(self) -> None:
        model = (self.trained or self.build(self.spec)).eval()
        company = torch.cat([self.windows[:3], 10 * self.windows[3:12] + 1])
        alone = torch.cat([_scores(model, window[None]) for window in company[:3]])
        _require(
            _close(_scores(model, company)[:3], alone), "a window's scores change with its batch"
        )

    @torch.no_grad()
    def checkpoint(self) -> None:
        model = (self.trained or self.build(self.spec)).eval()
        with tempfile.TemporaryDirectory() as folder:
            save_model(model, Path(folder, "model.ckpt"))
            reloaded = load_model(Path(folder, "model.ckpt"))
        _require(
            _close(_scores(reloaded, self.windows), _scores(model, self.windows)),
            "the reloaded model scores differently; keep all state in parameters and buffers",
        )

    def short_window(self) -> None:
        try:
            self.build(replace(self.spec, window=4))
        except UserError as error:
            _require("too short" in str(error), f"the message does not say so: {error}")


def _batch(
    model: Classifier, windows: torch.Tensor, labels: torch.Tensor
) -> tuple[torch.Tensor, ...]:
    return windows, labels, *model.trial_kinematics(len(windows))


def _scores(model: Classifier, windows: torch.Tensor) -> torch.Tensor:
    scores: torch.Tensor = model(windows, *model.trial_kinematics(len(windows)))
    return scores


def _close(one: torch.Tensor, other: torch.Tensor) -> bool:
    return torch.allclose(one, other, rtol=1e-3, atol=1e-3 * float(other.abs().max()))
