"""Models, data and callbacks as Lightning's users expect them."""

import csv
from dataclasses import replace
from pathlib import Path

import lightning
import numpy as np
import pytest
import torch
from lightning.pytorch.callbacks import EMAWeightAveraging
from lightning.pytorch.loggers import CSVLogger, WandbLogger

import gearzoo
from gearzoo.models.zoo.wdcnn import WDCNN
from tests.support import table_of, vibration
from tests.wandb_support import offline_runs

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")


def trainer(epochs=1, *callbacks, **arguments):
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    return lightning.Trainer(
        max_epochs=epochs, callbacks=[*callbacks], devices=1, **quiet | arguments
    )


@pytest.fixture(scope="module")
def data():
    return gearzoo.create_data("simulated", seconds=0.5, speeds=[30], stride=512)


def small(data, **recipe):
    model = gearzoo.create_model("wdcnn", data.spec, width=4, hidden=8)
    model.recipe = replace(model.recipe, **recipe)
    return model


@pytest.mark.parametrize("schedule", ["one_cycle", "cosine", "constant"])
def test_a_fit_resumes_with_more_epochs_and_keeps_learning(data, schedule):
    first = trainer(2, gearzoo.EarlyStopping())
    first.fit(small(data, schedule=schedule, batch_size=16), data)
    first.save_checkpoint("plain.ckpt")
    rates = []
    watch = lightning.pytorch.callbacks.LambdaCallback(
        on_train_batch_start=lambda t, *_: rates.append(t.optimizers[0].param_groups[0]["lr"])
    )
    model = small(data, schedule=schedule, batch_size=16)
    trainer(4, gearzoo.EarlyStopping(), watch).fit(
        model, data, ckpt_path="plain.ckpt", weights_only=True
    )
    assert len(rates) == 2 * (len(data.windows["train"]) // 16)
    assert rates == sorted(rates, reverse=True)
    assert rates[0] > 0.4 * model.recipe.lr


def test_load_from_checkpoint_and_hparams(data):
    model, fit = gearzoo.create_model("subcnn", data.spec, hidden=7), trainer()
    fit.fit(model, data)
    fit.save_checkpoint("plain.ckpt")
    windows = next(iter(data.test_dataloader()))[0]
    for load in (
        type(model).load_from_checkpoint,
        gearzoo.Classifier.load_from_checkpoint,
        gearzoo.load_model,
    ):
        loaded = load("plain.ckpt")
        assert loaded.hparams.hidden == model.hparams.hidden == 7
        torch.testing.assert_close(
            loaded.probabilities(windows), model.eval().probabilities(windows)
        )
    with pytest.raises(gearzoo.UserError, match="holds 'subcnn'"):
        WDCNN.load_from_checkpoint("plain.ckpt")


def test_a_model_that_takes_kwargs_reloads(data):
    class Narrow(WDCNN):
        def __init__(self, spec, **kwargs):
            super().__init__(spec, width=4, **kwargs)

    model, fit = Narrow(data.spec, hidden=5), trainer()
    fit.fit(model, data)
    fit.save_checkpoint("plain.ckpt")
    assert Narrow.load_from_checkpoint("plain.ckpt").net.head.in_features == 5


def test_several_loaders_are_scored_together_and_apart(data):
    model, fit = small(data), trainer(1, gearzoo.EarlyStopping())
    loaders = [data.val_dataloader(), data.test_dataloader()]
    fit.fit(model, data.train_dataloader(), loaders)
    assert {"val/loss", "val/nll/dataloader_idx_1"} <= set(fit.callback_metrics)
    fit.test(model, loaders, verbose=False)
    both = {name: float(value) for name, value in fit.callback_metrics.items()}
    (alone,) = trainer().test(model, loaders[1], verbose=False)
    assert both["test/loss/dataloader_idx_1"] == pytest.approx(alone["test/loss"])


def test_a_reused_early_stopping_starts_afresh(data):
    stopping, weights = gearzoo.EarlyStopping(patience=1), []
    for epochs, lr in ((3, 0.02), (1, 1e-9)):
        model = small(data, lr=lr)
        before = model.net.head.weight.detach().clone()
        trainer(epochs, stopping).fit(model, data)
        weights.append(model.net.head.weight.detach())
    torch.testing.assert_close(weights[1], before)


def test_early_stopping_keeps_the_average_that_was_validated(data):
    model = gearzoo.create_model("gearnet", data.spec, low_width=8, high_width=8)
    stopping = gearzoo.EarlyStopping()
    trainer(3, EMAWeightAveraging(decay=0.8), stopping).fit(model, data)
    (found,) = trainer().validate(model, data, verbose=False)
    assert found["val/loss"] == pytest.approx(float(stopping.best_score), rel=1e-5)
    assert found["val/accuracy"] > 0.5


def test_a_loaded_model_is_refitted_in_training_mode_with_classes_matched_by_name():
    def rig(labels, gain):
        tones = {"healthy": 0.03, "chipped": 0.2}
        rows = [
            gearzoo.Recording(gain * vibration(6000, 1, tones[label.lower()], seed), label)
            for label in labels
            for seed in (gain, gain + 1)
        ]
        return table_of(rows, window=1024, stride=32)

    first, second = rig(["healthy", "chipped"], 1), rig(["Chipped", "healthy"], 50)
    fit = trainer(2)
    fit.fit(small(first, batch_size=16), first)
    fit.save_checkpoint("plain.ckpt")
    model = gearzoo.load_model("plain.ckpt")
    steps, level = int(model.net.conv1[1].num_batches_tracked), float(model.scale.level)
    trainer(3).fit(model, second)
    assert model.net.conv1[1].num_batches_tracked > steps
    assert float(model.scale.level) == pytest.approx(50 * level, rel=0.05)
    np.save("chipped.npy", 50 * vibration(6000, 1, 0.2, 99))
    assert gearzoo.predict(model, "chipped.npy")[0]["label"] == "chipped"
    assert trainer().test(model, second, verbose=False)[0]["test/recall/chipped"] == 1
    others = table_of([replace(row, label=row.label + "?") for row in second.table], window=1024)
    with pytest.raises(gearzoo.UserError, match="matched by name"):
        trainer().fit(model, others)


def test_repeat_statistics_reach_the_trainers_loggers(data, monkeypatch):
    monkeypatch.setenv("WANDB_SILENT", "true")
    statistics = gearzoo.RepeatStatistics()
    loggers = [CSVLogger("csv"), WandbLogger(save_dir=".", offline=True)]
    for _ in range(2):
        trainer(1, statistics, logger=loggers).test(small(data), data, verbose=False)
    loggers[1].experiment.finish()
    loss = statistics.summary()["test/loss"]
    expected = dict(
        zip(["mean", "std", "ci95_low", "ci95_high"], [loss["mean"], loss["std"], *loss["ci95"]])
    )
    rows = list(csv.DictReader(Path(loggers[0].log_dir, "metrics.csv").read_text().splitlines()))
    for logged in (rows[-1], offline_runs(".")[0]["summary"]):
        assert {k: float(logged[f"test/loss_{k}"]) for k in expected} == pytest.approx(expected)
