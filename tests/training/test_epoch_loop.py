import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import gearzoo
from gearzoo.config.overrides import load
from gearzoo.models.optimizers import step_unhooked
from gearzoo.runs.defaults import resolve_run
from gearzoo.training import fit as fitting
from gearzoo.training.epoch_loop import has_plain_steps
from tests.support import QUICK

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
SPEC = gearzoo.DataSpec(channels=1, window=2048, classes=("a", "b"))


def configured(*settings):
    return resolve_run(load(None, [*QUICK, "model=wdcnn", "trainer.accelerator=cpu", *settings]))


@pytest.mark.parametrize("recipe", ["optimizer=muon", "schedule=constant", "beta2=0.9"])
def test_the_short_cut_gives_lightnings_own_weights_counters_and_logs(
    tmp_path, monkeypatch, recipe
):
    config = configured("model.width=4", "recipe.weight_decay=0.1", f"recipe.{recipe}")
    step, hooked = gearzoo.Classifier.step, []

    def logging_step(self, *batch):
        self.log(f"count/{self.training}", float(self.global_step), on_epoch=True)
        return step(self, *batch)

    monkeypatch.setattr(gearzoo.Classifier, "step", logging_step)
    monkeypatch.setattr(gearzoo.Classifier, "on_after_backward", lambda self: hooked.append(1))

    def outcome(plain):
        monkeypatch.setattr(fitting, "has_plain_steps", lambda *_: plain)
        hooked.clear()
        data, polls = gearzoo.create_data("simulated", **config.data.options), []
        files = tmp_path / f"{plain}.ckpt", tmp_path / f"{plain}.json"
        place = fitting.Place(tmp_path, *files, 0, lambda: polls.append(1))
        model = fitting.fit(config, data, 0, place).model
        stored = torch.load(place.last, weights_only=True)
        (group,) = stored["optimizer_states"][0]["param_groups"]
        assert group["betas"][1] == config.recipe.beta2
        (history,) = stored["callbacks"]["Recorder"]["history"]
        counters = stored["loops"], stored["global_step"], stored["lr_schedulers"]
        return model.state_dict(), counters, history | {"seconds": 0}, len(polls), len(hooked)

    (ours, *direct, few), (theirs, *usual, all_steps) = outcome(True), outcome(False)
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)
    assert direct == usual
    assert few == 2 * config.epochs < all_steps


@given(st.lists(st.sets(st.integers(0, 2)), max_size=6))
def test_the_unhooked_step_is_adams_whichever_weights_have_gradients(reached):
    def outcome(step):
        torch.manual_seed(0)
        weights = [torch.randn(3, requires_grad=True) for _ in range(3)]
        optimizer = torch.optim.AdamW(weights, 0.1, fused=True)
        for places in reached:
            for place, weight in enumerate(weights):
                weight.grad = torch.randn(3) if place in places else None
            step(optimizer)
        return weights, optimizer.state_dict()["state"]

    torch.testing.assert_close(
        outcome(step_unhooked), outcome(torch.optim.AdamW.step), rtol=0, atol=0
    )


def test_whatever_may_look_at_a_step_gets_every_one():
    model = gearzoo.create_model("wdcnn", SPEC)
    assert has_plain_steps(configured(), model)
    for setting in (
        "callbacks=[LearningRateMonitor]",
        "loggers=[CSVLogger]",
        "method=coral",
        "trainer.gradient_clip_val=1",
        "trainer.devices=2",
    ):
        assert not has_plain_steps(configured(setting), model)
    for hook in ("on_after_backward", "configure_optimizers", "training_step", "optimizer_step"):
        hooking = type("Hooking", (type(model),), {hook: lambda *_: None})
        assert not has_plain_steps(configured(), hooking(SPEC))
