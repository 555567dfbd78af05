import os
import signal
import sys
from contextlib import ExitStack
from pathlib import Path

from tests.support import QUICK, command, epochs_begun, gearzoo, read, started, wait_for

DASK = [sys.executable, "-m", "dask"]
LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def test_dask_gives_the_local_results_with_a_plugin_and_despite_a_killed_worker(tiny):
    arguments = ["train", *QUICK, *tiny, "repeats=3", "recipe.epochs=5", "model.pause=0.2"]
    with ExitStack() as stack:
        stack.enter_context(
            started(*DASK, "scheduler", *LOCAL, "--port", "0", "--scheduler-file", "s.json")
        )
        wait_for(lambda: Path("s.json").exists() and Path("s.json").read_text().endswith("}"))
        address = read("s.json")["address"]
        for _ in range(2):
            stack.enter_context(
                started(*DASK, "worker", address, *LOCAL, "--nthreads", "1", "--no-nanny")
            )
        client = stack.enter_context(
            started(*command(*arguments, f"cluster={address}", "output=dask"))
        )
        seed, _, victim = wait_for(lambda: [line for line in epochs_begun() if line[1] == 2])[0]
        os.kill(victim, signal.SIGKILL)
        assert client.wait(120) == 0
    assert [line[:2] for line in epochs_begun()].count((seed, 0)) == 1
    assert len({pid for *_, pid in epochs_begun()}) == 2
    gearzoo(*arguments, "output=local")
    assert read("dask/summary.json")["metrics"] == read("local/summary.json")["metrics"]
