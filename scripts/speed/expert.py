"""The strongest reference: the textbook's ECA-CN, as an expert would train it on a CPU.

One process a core, bfloat16 convolutions, fused Adam, and one gather a batch. It gets the signals
and the split ready-made, and logs nothing.

Usage: python expert.py PREPARED.npz SEEDS EPOCHS
"""

import copy
import multiprocessing
import os
import sys
from functools import partial

import numpy as np
import torch
from textbook import CapsuleNetwork
from torch import Tensor, nn


class InBfloat16(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast("cpu", torch.bfloat16, enabled=self.training):
            return super().forward(x).float()


def fit(prepared: str, epochs: int, seed: int) -> float:
    torch.manual_seed(seed)
    arrays = np.load(prepared)
    views = torch.from_numpy(arrays["signal"]).unfold(1, int(arrays["window"]), 1).transpose(0, 1)
    train, val, test = (torch.from_numpy(arrays[split]) for split in ("train", "val", "test"))
    model, steps = CapsuleNetwork(float(arrays["level"])), len(train) // 64
    model.features, model.primary = InBfloat16(model.features), InBfloat16(model.primary)
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, epochs * steps)

    @torch.no_grad()
    def scores(rows: Tensor) -> Tensor:
        return torch.cat([model.eval()(views[starts]) for starts in rows[:, 0].split(128)])

    best = np.inf, {}
    for _ in range(epochs):
        model.train()
        starts, slack, labels = train[torch.randperm(len(train))[: steps * 64]].T
        starts = starts + (torch.rand(len(starts)) * (slack + 1)).long()
        for batch, truth in zip(starts.split(64), labels.split(64)):
            optimizer.zero_grad()
            model.loss(model(views[batch]), truth).backward()
            optimizer.step()
            schedule.step()
        if (loss := model.loss(scores(val), val[:, 2]).item()) < best[0]:
            best = loss, copy.deepcopy(model.state_dict())
    model.load_state_dict(best[1])
    return (scores(test).argmax(1) == test[:, 2]).float().mean().item()


if __name__ == "__main__":
    torch.set_num_threads(1)
    with multiprocessing.get_context("fork").Pool(os.cpu_count()) as pool:
        print(*pool.map(partial(fit, sys.argv[1], int(sys.argv[3])), range(int(sys.argv[2])), 1))
