import platform
import subprocess
import sys

import pytest
import torch
from torch import nn

import gearzoo
from gearzoo.models.precision import training_precision


class WrongInBfloat16(nn.Conv1d):
    def forward(self, windows):
        output = super().forward(windows)
        return output.roll(1, -1) if output.dtype == torch.bfloat16 else output


def test_a_kernel_that_is_wrong_in_bfloat16_is_noticed_without_a_trace(monkeypatch):
    monkeypatch.setattr("gearzoo.models.precision.has_bfloat16", lambda device: True)
    model = gearzoo.Classifier(gearzoo.DataSpec(1, 64, ("a", "b")))
    model.recipe = gearzoo.Recipe(mixed_precision=True)
    batch = torch.randn(8, 1, 64), torch.arange(8) % 2
    for convolution, works in ((nn.Conv1d, True), (WrongInBfloat16, False)):
        rest = [nn.BatchNorm1d(2), nn.Dropout(), nn.AdaptiveAvgPool1d(1), nn.Flatten()]
        model.net = nn.Sequential(convolution(1, 2, 3), *rest)
        state = torch.get_rng_state()
        with training_precision(model, *batch)():
            assert torch.is_autocast_enabled("cpu") == works
        assert model.net[1].num_batches_tracked == 0
        assert torch.equal(state, torch.get_rng_state())


FAULTS_OF_TEN_BATCHES = """
import gearzoo, resource, torch

spec = gearzoo.DataSpec(channels=1, window=2048, classes=("a", "b"))
model, windows = gearzoo.create_model("eca_cn", spec).eval(), torch.randn(128, 1, 2048).numpy()
for _ in range(2):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(10):
        model.probabilities(windows)
print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="other allocators keep memory")
def test_predicting_in_the_users_process_reuses_its_memory():
    printed = subprocess.check_output([sys.executable, "-c", FAULTS_OF_TEN_BATCHES])
    assert int(printed) < 4000  # Without the reuse, about 15,000.
