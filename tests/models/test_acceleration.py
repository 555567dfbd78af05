import torch
from torch import nn

import gearzoo
from gearzoo.models.step import bfloat16_works


class WrongInBfloat16(nn.Conv1d):
    def forward(self, windows):
        output = super().forward(windows)
        return output.roll(1, -1) if output.dtype == torch.bfloat16 else output


def test_a_kernel_that_is_wrong_in_bfloat16_is_noticed_without_a_trace(monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    model = gearzoo.Classifier(gearzoo.DataSpec(1, 64, ("a", "b")))
    batch = torch.randn(8, 1, 64), torch.arange(8) % 2
    for convolution, works in ((nn.Conv1d, True), (WrongInBfloat16, False)):
        rest = [nn.BatchNorm1d(2), nn.Dropout(), nn.AdaptiveAvgPool1d(1), nn.Flatten()]
        model.net = nn.Sequential(convolution(1, 2, 3), *rest)
        state = torch.get_rng_state()
        assert bfloat16_works(model, model.step, *batch) == works
        assert model.net[1].num_batches_tracked == 0
        assert torch.equal(state, torch.get_rng_state())
