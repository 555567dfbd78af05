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
from gearzoo.inference.loading import model_from
from gearzoo.models.classifier import Classifier
from gearzoo.models.ensemble import model_id, model_name
from gearzoo.tasks.calibration import calibrated

TOLERANCE = 1e-3


class _Probabilities(nn.Module):
    def __init__(self, model: Classifier) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        scores = self.model(*inputs)
        probabilities = calibrated(scores, self.model.temperature)
        strangeness, score = self.model.judge(scores, inputs[0], inputs[1:], None)
        return probabilities, ~((strangeness <= 1) & probabilities.isfinite().all(1)), score


def export(model: Classifier | str | Path, out: str | Path, *, ensemble: bool = False) -> Path:
    """Write one ONNX file: raw `windows` in; `probabilities`, `unfamiliar` and `score` out.

    Args:
        model: A model, a checkpoint or a run's folder.
        out: The file, which ends in `.onnx`.
        ensemble: Use all seeds of the run's folder.

    Example:
        >>> gearzoo.export("mine", "model.onnx")
        PosixPath('model.onnx')
    """
    out = Path(out).expanduser()
    if out.suffix.lower() != ".onnx":
        raise UserError(f"'{out}' must end in .onnx. The order is: export CHECKPOINT OUT.onnx")
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    *_, runtime = (import_extra(name, "onnx") for name in ("onnx", "onnxscript", "onnxruntime"))
    check_replaceable(out, "an ONNX model", _is_ours)
    model = model_from(model, ensemble=ensemble)
    network, spec = _Probabilities(model).cpu().eval(), model.spec
    trial = torch.randn(5, spec.channels, spec.window, generator=torch.Generator().manual_seed(0))
    trial *= getattr(model.scale, "level", 1.0)
    inputs = {"windows": trial}
    if kinematics := model.trial_kinematics(len(trial)):
        inputs |= {"rpm": torch.linspace(600, 3000, len(trial)), "orders": kinematics[1]}
    for name in ("torch.onnx", "onnxscript", "onnx_ir", "torch._export"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        try:
            program = torch.onnx.export(
                network,
                tuple(tensor[:2] for tensor in inputs.values()),
                input_names=list(inputs),
                output_names=["probabilities", "unfamiliar", "score"],
                dynamic_shapes={"inputs": ({0: torch.export.Dim("batch")},) * len(inputs)},
                verbose=False,
            )
        except torch.onnx.errors.OnnxExporterError as error:
            cause = str(error.__cause__ or error).strip().partition("\n")[0][:200]
            raise UserError(
                f"ONNX cannot express this model ({cause}). Replace that operation, or any Python "
                "control flow on tensors."
            ) from error
        expected = network(*inputs.values())[0]
    assert program
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, with this machine's paths in them.
    program.model.metadata_props.update(
        model=model_name(model),
        model_id=model_id(model),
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
