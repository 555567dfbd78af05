import os
import sys
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from tests.support import QUICK, TINY_PLUGIN, gearzoo

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    """No test reads the user's W&B account or cache, or talks to anything but 127.0.0.1."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("WANDB_")]:
            patch.delenv(name)
        for name in ("WANDB_DATA_DIR", "WANDB_CACHE_DIR", "WANDB_CONFIG_DIR", "GEARZOO_CACHE"):
            patch.setenv(name, str(home / name.lower()))
        patch.setenv("XDG_DATA_HOME", str(home / "data"))
        patch.setenv("NETRC", str(home / "netrc"))
        patch.setenv("WANDB_BASE_URL", "http://127.0.0.1:9")
        patch.setenv("WANDB_ERROR_REPORTING", "false")
        patch.setenv("ORT_DISABLE_TELEMETRY", "1")
        patch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
        yield


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def tiny(tmp_path):
    (tmp_path / "tiny.py").write_text(TINY_PLUGIN)
    return ["model=tiny", f"plugins=[{tmp_path / 'tiny.py'}]"]


@pytest.fixture(scope="session")
def trained(tmp_path_factory, isolated):
    """The folder and the output of one finished run of three seeds, logged offline."""
    folder = tmp_path_factory.mktemp("trained") / "run"
    options = ["model=wdcnn", "repeats=3", "recipe.epochs=4", "wandb.mode=auto"]
    return folder, gearzoo("train", *QUICK, *options, f"output={folder}")


@pytest.fixture
def samples():
    return _real("GEARZOO_TEST_SAMPLES")


@pytest.fixture
def phm2009():
    return _real("GEARZOO_TEST_PHM2009")


def _real(variable):
    if not os.environ.get(variable):
        pytest.skip(f"{variable} does not name a folder of real recordings")
    return Path(os.environ[variable])
