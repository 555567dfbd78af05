import os
import signal
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

from tests.support import QUICK, command, epochs_begun, gearzoo, read, started, wait_for

DASK = [sys.executable, "-m", "dask"]
LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def cluster(workers, *options):
    with ExitStack() as stack:
        stack.enter_context(
            started(*DASK, "scheduler", *LOCAL, "--port", "0", "--scheduler-file", "s.json")
        )
        wait_for(lambda: Path("s.json").exists() and Path("s.json").read_text().endswith("}"))
        address = read("s.json")["address"]
        for _ in range(workers):
            stack.enter_context(
                started(*DASK, "worker", address, *LOCAL, "--nthreads", "1", *options)
            )
        yield f"cluster={address}"


def test_dask_gives_the_local_results_with_a_plugin_and_despite_a_killed_worker(tiny):
    arguments = ["train", *QUICK, *tiny, "recipe.epochs=5", "model.pause=0.2"]
    with (
        cluster(2, "--no-nanny") as address,
        started(*command(*arguments, address, "output=dask")) as client,
    ):
        seed, _, trainer = wait_for(lambda: [line for line in epochs_begun() if line[1] == 2])[0]
        os.kill(psutil.Process(trainer).ppid(), signal.SIGKILL)
        assert client.wait(120) == 0
    assert [line[:2] for line in epochs_begun()].count((seed, 0)) == 1
    gearzoo(*arguments, "output=local")
    assert read("dask/summary.json")["metrics"] == read("local/summary.json")["metrics"]


def test_a_nannys_small_worker_runs_two_devices_and_stops_with_its_command(tiny):
    """The worker's limit is below what training takes, as it is below a large mapped corpus."""
    ddp = ["trainer.devices=2", "trainer.accelerator=cpu", "trainer.strategy=ddp"]
    arguments = ["train", *QUICK, *tiny, *ddp, "repeats=1", "recipe.epochs=500", "model.pause=0.1"]
    with (
        cluster(1, "--memory-limit", "300MB") as address,
        started(*command(*arguments, address)) as client,
    ):
        wait_for(lambda: any(epoch == 2 for _, epoch, _ in epochs_begun()))
        ranks = [psutil.Process(pid) for pid in {pid for *_, pid in epochs_begun()}]
        client.send_signal(signal.SIGINT)
        assert (client.wait(30), len(ranks)) == (130, 2)
        wait_for(
            lambda: not any(r.is_running() and r.status() != psutil.STATUS_ZOMBIE for r in ranks),
            15,
        )
