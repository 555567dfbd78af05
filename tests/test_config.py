import csv
import io
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gearzoo.config import overrides as config
from gearzoo.config.resolution import resolve
from gearzoo.core.tables import to_csv, to_markdown
from tests.support import QUICK, refusal


def resolved(*overrides, experiment=None):
    return resolve(config.load(experiment, overrides)).to_settings()


@pytest.mark.parametrize(
    "text", ["010", "no", "off", "123e4567", "1.10", "a,b", "${x}", "x: y", "[v2"]
)
def test_text_settings_stay_as_typed(text):
    settings = resolved(f"wandb.name={text}")
    assert settings["wandb"]["name"] == text
    config.write_yaml(Path("saved.yaml"), settings)
    assert resolve(config.load("saved.yaml")).to_settings() == settings


@pytest.mark.parametrize(
    ("override", "expected"),
    [
        ("recipe.epochs=1e3", 1000),
        ("--recipe.lr=3e-4", 3e-4),
        ("data.balance=off", False),
        ("data.stride=None", None),
        ("data.channels=1", [1]),
        ("data.channels=[a2,0]", ["a2", 0]),
        ("data.loads=[High,low]", ["high", "low"]),
        ("data.holdout=40", "40"),
        ("trainer.limit_train_batches=2", 2),
        ("trainer.gradient_clip_val=0.5", 0.5),
    ],
)
def test_values_take_their_options_type(override, expected):
    found = config.flatten(resolved(override))[override.strip("-").partition("=")[0]]
    assert (found, type(found)) == (expected, type(expected))


def test_overrides_beat_the_experiment_and_another_name_drops_its_options():
    assert resolved("repeats=2", experiment="eca_cn_phm2009")["data"]["channels"] == [0]
    other = resolved("data.window=512", "data=simulated", experiment="eca_cn_phm2009")
    assert (other["data"]["channels"], other["data"]["window"], other["repeats"]) == (
        [0, 1],
        512,
        10,
    )


def test_an_experiments_settings_for_a_model_go_to_that_model_alone():
    def recipe(*overrides):
        found = resolved(*overrides, experiment="eca_cn_phm2009")["recipe"]
        return found["lr"], found["epochs"]

    assert recipe() == (0.01, 13)
    assert recipe("recipe.epochs=3") == (0.01, 3)
    assert recipe("model=cn_gelu") == (0.005, 20)


def test_an_agents_json_and_nested_arguments_are_settings():
    found = resolved('{"recipe.lr": 0.5, "model": "fnn"}', "--data={'window': 512, 'stride': None}")
    assert (found["recipe"]["lr"], found["model"]["name"], found["data"]["window"]) == (
        0.5,
        "fnn",
        512,
    )


@pytest.mark.parametrize(
    ("mistake", "hint"),
    [
        ("model=eca_cnn", "Did you mean 'eca_cn'"),
        ("data=simulatd", "Did you mean 'simulated'"),
        ("repeat=2", "Did you mean 'repeats'"),
        ("data.windw=2", "Did you mean 'data.window'"),
        ("model.lr=0.1", "Did you mean 'recipe.lr'"),
        ("trainer.max_epoch=2", "Did you mean 'trainer.max_epochs'"),
        ("trainer.max_epochs=many", "trainer.max_epochs=many is not valid"),
        ("trainer.accelerator=gpuu", "gpuu"),
        ("recipe.optimizer=adamm", "Did you mean 'adam'"),
        ("data.protocol=sped", "Did you mean 'speed'"),
        ("trainer.precision=bf16-true", "Use 32-true"),
        ("trainer.precision=64", "Use 32-true"),
        ("trainer.callbacks=[x]", "use callbacks="),
        ("callbacks=[LearningRateMonitr]", "Did you mean 'LearningRateMonitor'"),
        ("callbacks.EMAWeightAveraging.decy=1", "EMAWeightAveraging.decay"),
        ("loggers=[os.system]", "Unknown logger"),
        ("data.holdout=30", "needs data.protocol"),
        ("data.channels=[7]", "channel 7 is missing"),
        ("data.window=99999", "shorter than the window"),
        ("repeats=0", "greater than 0"),
        ("recipe.lr=nan", "recipe.lr=nan is not valid"),
        ("plugins=[absent.py]", "absent.py"),
        ("eca_cn_phm209", "Did you mean 'eca_cn_phm2009'"),
        ("absent.yaml", "no experiment file"),
    ],
)
def test_a_mistake_is_refused_before_any_work(mistake, hint):
    assert hint in refusal("train", *QUICK, mistake)
    assert not Path("runs").exists()


@pytest.mark.parametrize("name", config.shipped("experiment"))
def test_shipped_experiments_resolve(name):
    dataset = resolved(experiment=name)["data"]["name"]
    assert dataset == "simulated" if name == "demo" else name.endswith(dataset)


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0")))
def test_text_is_never_a_formula_or_markup(text):
    _, (cell, number) = csv.reader(io.StringIO(to_csv([{"a": text, "b": -1}]), newline=""))
    assert cell.lstrip("'").split() == text.lstrip("'").split()
    assert not cell.lstrip().startswith(("=", "+", "-", "@"))
    assert number == "-1"
    row = to_markdown([{"a": text}]).split("\n")[2]
    assert "<" not in row.replace("\\\\", "").replace("\\<", "")
