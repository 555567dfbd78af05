"""One seed, from its config to its folder. This is what a worker runs."""

import os
import socket
import threading
import time
import traceback
from concurrent.futures import FIRST_EXCEPTION, wait
from dataclasses import dataclass

import cloudpickle
import numpy as np
import torch
from filelock import FileLock
from lightning import Trainer
from lightning.fabric.plugins.environments.lightning import LightningEnvironment

from gearzoo.config import Tree
from gearzoo.data.module import VibrationData
from gearzoo.files import atomic, remove_partials, write_json, write_text
from gearzoo.models.checkpoint import load_model, save_model
from gearzoo.models.metrics import fit_temperature
from gearzoo.registry import DATA, MODELS, plugin_modules
from gearzoo.training import settings, workers
from gearzoo.training.building import build_model, open_data
from gearzoo.training.callbacks import EarlyStopping
from gearzoo.training.folder import RunFolder, SeedFolder
from gearzoo.training.recorder import PrunedError, Recorder, reseed
from gearzoo.training.scoring import score

#: Torch's random state belongs to the process, so the threads of a Dask worker take turns.
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Job:
    config: Tree
    seed: int
    run: RunFolder
    test: bool
    #: The model's and the dataset's classes, so that a worker needs no copy of a plug-in file.
    classes: bytes
    fingerprint: str

    @property
    def folder(self) -> SeedFolder:
        return self.run.seed(self.seed)


def pack_classes(config: Tree) -> bytes:
    for module in plugin_modules():
        cloudpickle.register_pickle_by_value(module)
    classes = MODELS.get(config["model"]["name"]), DATA.get(config["data"]["name"])
    return bytes(cloudpickle.dumps(classes))


def run_job(job: Job) -> str | None:
    """Do what is left to do of a seed. Returns why it failed, if it did."""
    if not job.run.config_file.exists():
        return f"the worker on {socket.gethostname()} cannot see {job.run.path}; share that folder"
    folder = job.folder
    folder.path.mkdir(exist_ok=True)
    with _ONE_AT_A_TIME, FileLock(folder.path / ".lock"):
        remove_partials(folder.path)
        folder.error.unlink(missing_ok=True)
        try:
            data = _prepare(job)
            if not folder.is_done(tested=False):
                _train(job, data)
            if job.test and not folder.is_done(tested=True):
                _test(job, data)
        except PrunedError:
            return "pruned"
        except (Exception, SystemExit) as error:
            write_text(folder.error, traceback.format_exc())
            return f"{type(error).__name__}: {error}".splitlines()[0]
    return None


def _prepare(job: Job) -> VibrationData:
    workers.keep_freed_memory()
    settings.quiet_lightning()
    torch.set_num_threads(job.config["threads"])
    model_class, data_class = cloudpickle.loads(job.classes)
    MODELS.adopt(job.config["model"]["name"], model_class)
    DATA.adopt(job.config["data"]["name"], data_class)
    data = open_data(job.config)
    if data.describe()["fingerprint"] != job.fingerprint:
        raise RuntimeError("the data is not what the run began with: it changed, or is not seeded")
    return data


def _train(job: Job, data: VibrationData) -> None:
    if settings.ranks(job.config) > 1:
        _fit_on_ranks(job)
    else:
        _fit(job, data)
    job.folder.last.unlink(missing_ok=True)


def _fit(job: Job, data: VibrationData) -> None:
    config, folder, started = job.config, job.folder, time.perf_counter()
    reseed(job.seed, 0)
    model = build_model(config, data.spec)
    model.provenance = {
        "seed": job.seed,
        "data": config["data"],
        "simulated": data.simulated,
        "seen": data.seen_recordings(),
    }
    stopping = EarlyStopping(model.recipe.monitor, model.recipe.patience)
    recorder = Recorder(folder, job.seed, job.run.stop_file)
    arguments = settings.trainer_arguments(config, workers.slot)
    if not model.parameter_count:
        arguments |= {"max_epochs": 1, "limit_train_batches": 1}
    if settings.ranks(config) == 1:
        arguments["strategy"] = "auto"
    # Under Slurm, Lightning would otherwise take the allocation's tasks for this fit's ranks.
    trainer = Trainer(**arguments, callbacks=[stopping, recorder], plugins=[LightningEnvironment()])
    earlier = folder.history() if folder.last.exists() else []
    trainer.fit(
        model, data, ckpt_path=folder.last if folder.last.exists() else None, weights_only=True
    )
    if not trainer.is_global_zero:
        return
    validation = score(model.to(trainer.strategy.root_device), data.loader(data.windows["val"]))
    model.temperature.fill_(fit_temperature(validation.scores, validation.labels))
    resumed_seconds = sum(row["seconds"] for row in earlier if row in recorder.history)
    result = {
        "seed": job.seed,
        "metrics": validation.metrics(model, "val"),
        "epochs": len(recorder.history),
        "best_epoch": len(recorder.history)
        if stopping.best_epoch is None
        else stopping.best_epoch + 1,
        "train_seconds": resumed_seconds + time.perf_counter() - started,
        "parameters": model.parameter_count,
        "device": torch.cuda.get_device_name(model.device)
        if model.device.type == "cuda"
        else "cpu",
        "diagnostics": model.diagnostics(),
    }
    save_model(model, folder.best)
    write_json(folder.result_file, result | {"checkpoint_bytes": folder.best.stat().st_size})


def _fit_on_ranks(job: Job) -> None:
    """DDP, in processes of our own: Lightning's launcher would run the whole command again."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    count = settings.ranks(job.config)
    with workers.LocalWorkers(count, fork=False) as pool:
        fits = [pool.submit(_fit_as_rank, job, rank, port) for rank in range(count)]
        for fit in wait(fits, return_when=FIRST_EXCEPTION).done:
            fit.result()


def _fit_as_rank(job: Job, rank: int, port: int) -> None:
    os.environ.update(LOCAL_RANK=str(rank), MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port))
    os.environ.setdefault("GLOO_SOCKET_IFNAME", socket.if_indextoname(1))
    _fit(job, _prepare(job))


def _test(job: Job, data: VibrationData) -> None:
    """Score the saved checkpoint, in one process, so that each test window counts once."""
    model = load_model(job.folder.best)
    if settings.uses_gpu(job.config):
        devices = settings.trainer_arguments(job.config, workers.slot)["devices"]
        model.to(f"cuda:{devices[0] if isinstance(devices, list) else 0}")
    windows = data.windows["test"]
    scored = score(model, data.loader(windows))
    result = job.folder.result() or {}
    result["metrics"] |= scored.metrics(model, "test")
    right = (scored.scores.argmax(1) == scored.labels).numpy()
    result["accuracy_by"] = {}
    for name in data.condition_names:
        values = np.array([row.condition(name) or "" for row in data.table])[windows.recording]
        groups = dict.fromkeys(values.tolist())
        result["accuracy_by"][name] = {v: float(right[values == v].mean()) for v in groups if v}
    with atomic(job.folder.predictions) as partial:
        np.savez(
            partial,
            probabilities=model.calibrated(scored.scores).numpy(),
            labels=scored.labels.numpy(),
            recording=windows.recording,
            start=windows.start,
        )
    write_json(job.folder.result_file, result | {"confusion": scored.confusion()})
