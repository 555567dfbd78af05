"""`gearzoo export`: one ONNX file, from raw windows to probabilities."""

import json
import logging
import os
import warnings
from pathlib import Path

import torch
from torch import Tensor, nn

from gearzoo.core.errors import UserError, import_extra
from gearzoo.core.files import atomic, check_replaceable
from gearzoo.core.registry import MODELS
from gearzoo.models.checkpoint import load_model
from gearzoo.models.classifier import Classifier

TOLERANCE = 1e-3


class _Probabilities(nn.Module):
    def __init__(self, model: Classifier) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        probabilities = self.model.probabilities(*inputs)
        familiar = (self.model.strangeness(*inputs) <= 1) & probabilities.isfinite().all(1)
        return probabilities, ~familiar


def export(model: Classifier | str | Path, out: str | Path) -> Path:
    """Write `windows (batch, channels, samples)` -> `probabilities (batch, classes)`."""
    out = Path(out).expanduser()
    if out.suffix.lower() != ".onnx":
        raise UserError(f"'{out}' must end in .onnx. The order is: export CHECKPOINT OUT.onnx")
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    *_, runtime = (import_extra(name, "onnx") for name in ("onnx", "onnxscript", "onnxruntime"))
    check_replaceable(out, "an ONNX model", _is_ours)
    model = model if isinstance(model, Classifier) else load_model(model)
    network, spec = _Probabilities(model).cpu().eval(), model.spec
    trial = torch.randn(5, spec.channels, spec.window, generator=torch.Generator().manual_seed(0))
    trial *= getattr(model.scale, "level", 1.0)
    inputs = {"windows": trial}
    if model.required_orders is not None:
        rpm = torch.linspace(600, 3000, len(trial))
        inputs |= {
            "rpm": rpm,
            "orders": torch.linspace(3.1, 5.4, len(spec.orders)).repeat(len(trial), 1),
        }
    for name in ("torch.onnx", "onnxscript", "onnx_ir", "torch._export"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            network,
            tuple(tensor[:2] for tensor in inputs.values()),
            input_names=list(inputs),
            output_names=["probabilities", "unfamiliar"],
            dynamic_shapes={"inputs": ({0: torch.export.Dim("batch")},) * len(inputs)},
            verbose=False,
        )
        expected = network(*inputs.values())[0]
    assert program
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, with this machine's paths in them.
    program.model.metadata_props.update(
        model=str(MODELS.name_of(type(model))),
        classes=json.dumps(spec.classes, ensure_ascii=False),
        sample_rate=json.dumps(spec.sample_rate),
        orders=json.dumps(spec.orders if "orders" in inputs else [], ensure_ascii=False),
        turns=json.dumps(spec.turns),
        band=json.dumps(spec.band),
        window=str(spec.window),
        channels=json.dumps(spec.column_names or spec.columns, ensure_ascii=False),
    )
    with atomic(out) as partial:
        program.save(partial, external_data=False)
        session = runtime.InferenceSession(str(partial), providers=["CPUExecutionProvider"])
        found = session.run(None, {name: value.numpy() for name, value in inputs.items()})[0]
        if not (gap := float((torch.from_numpy(found) - expected).abs().max())) <= TOLERANCE:
            raise UserError(
                f"In ONNX this model's probabilities differ by {gap:.2g}, so nothing was written. "
                "Check its layers for Python control flow, and for FFT lengths off a power of two."
            )
    return out


def _is_ours(path: Path) -> bool:
    import onnx

    try:
        keys = {entry.key for entry in onnx.load(path, load_external_data=False).metadata_props}
    except Exception:  # Arbitrary bytes fail to parse in arbitrary ways.
        return False
    return {"model", "classes", "sample_rate", "window", "channels"} <= keys
