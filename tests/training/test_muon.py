import lightning
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import gearzoo
from gearzoo.models import muon

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")


@given(st.integers(16, 40), st.integers(4, 12), st.booleans())
def test_matrices_move_as_in_torchs_muon_and_the_first_and_the_narrow_as_in_adamw(
    rows, channels, half
):
    torch.manual_seed(rows)
    kernel = torch.randn(rows, channels, 1, 4).to(memory_format=torch.channels_last)
    start = [kernel, torch.randn(rows), torch.randn(6, 50), torch.randn(20, 20)]
    ours = [nn.Parameter(weight.clone()) for weight in start]
    theirs = [nn.Parameter(weight.clone()) for weight in (kernel.flatten(1), *start[1:])]
    shared = {"lr": 0.02, "weight_decay": 0.1}
    optimizers = [
        muon.Muon(ours[::-1], **shared, fused=True),
        torch.optim.Muon(
            theirs[:1], **shared, momentum=0.9, ns_steps=3, adjust_lr_fn="match_rms_adamw"
        ),
        torch.optim.AdamW(theirs[1:], **shared),
    ]
    for _ in range(3):
        for one, other in zip(ours, theirs):
            one.grad = torch.randn_like(one)
            other.grad = one.grad.reshape(other.shape).clone()
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(muon, "has_bfloat16", lambda device: half)
            for optimizer in optimizers:
                optimizer.step()
    gap, step = ours[0].flatten(1) - theirs[0], theirs[0] - kernel.flatten(1)
    assert gap.norm() < 0.05 * step.norm()
    torch.testing.assert_close(ours[1:], theirs[1:])


def test_a_gradient_of_zero_moves_nothing():
    weight = nn.Parameter(torch.ones(20, 20))
    weight.grad = torch.zeros_like(weight)
    muon.Muon([nn.Parameter(torch.ones(2, 2)), weight], weight_decay=0).step()
    assert (weight == 1).all()


def test_a_step_runs_each_hook_once():
    weights, calls = [nn.Parameter(torch.ones(20, 20)) for _ in range(2)], []
    torch.optim.AdamW(weights)  # Torch adds the hooks to a class when it is first used.
    optimizer = muon.Muon(weights)
    optimizer.register_step_post_hook(lambda *_: calls.append("step"))
    optimizer.step()
    assert calls == ["step"]


@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed"])
def test_a_resumed_fit_has_its_momentum(precision):
    data = gearzoo.create_data("simulated", seconds=0.5, speeds=[30], stride=512)

    def fit(steps, **start):
        model = gearzoo.create_model("wdcnn", data.spec, width=4, hidden=8)
        model.recipe = gearzoo.Recipe(optimizer="muon", batch_size=16)
        quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
        trainer = lightning.Trainer(
            max_steps=steps, devices=1, precision=precision, gradient_clip_val=1, **quiet
        )
        trainer.fit(model, data, **start)
        return trainer

    def velocities(trainer):
        return [s["velocity"] for s in trainer.optimizers[0].state.values() if "velocity" in s]

    first = fit(4)
    first.save_checkpoint("plain.ckpt")
    assert velocities(first)
    stored = {"ckpt_path": "plain.ckpt", "weights_only": True}
    torch.testing.assert_close(velocities(fit(4, **stored)), velocities(first))
    assert fit(6, **stored).global_step == 6
