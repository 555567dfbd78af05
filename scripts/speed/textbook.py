"""The reference for training speed: gearzoo's networks as a careful researcher writes them.

Plain PyTorch: Conv1d, capsule predictions by batched matmul, a per-item Dataset, default Adam,
float32, all cores, seeds in turn. It gets the signals, the split and the clusters ready-made.

Usage: python textbook.py PREPARED.npz MODEL SEEDS EPOCHS DEVICE
"""

import copy
import sys

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset

CLASSES = 6


class Windows(Dataset[tuple[Tensor, int]]):
    def __init__(self, signal: Tensor, rows: np.ndarray, window: int) -> None:
        self.signal, self.rows, self.window = signal, rows.tolist(), window

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        start, slack, label = self.rows[index]
        start += np.random.randint(slack + 1)
        return self.signal[:, start : start + self.window], label


def squash(vectors: Tensor) -> Tensor:
    squared = vectors.square().sum(-1, keepdim=True)
    return vectors * squared / (1 + squared) / (squared + 1e-12).sqrt()


class CapsuleNetwork(nn.Module):
    def __init__(self, level: float) -> None:
        super().__init__()
        self.level = level
        self.features = nn.Sequential()
        for a, b, kernel, stride in (
            (1, 48, 128, 16),
            (48, 48, 8, 4),
            (48, 64, 5, 2),
            (64, 64, 3, 2),
        ):
            convolution = nn.Conv1d(a, b, kernel, stride, (kernel - stride + 1) // 2, bias=False)
            self.features.extend([convolution, nn.BatchNorm1d(b), nn.GELU()])
        self.attention = nn.Conv1d(1, 1, 3, padding=1, bias=False)
        self.primary = nn.Conv1d(64, 200, 3, padding=1)
        self.weight = nn.Parameter(0.05 * torch.randn(320, 5, CLASSES * 10))

    def forward(self, x: Tensor) -> Tensor:
        x = self.features((x - x.mean(-1, keepdim=True)) / self.level)
        x = x * self.attention(x.mean(-1).unsqueeze(1)).sigmoid().transpose(1, 2)
        capsules = squash(self.primary(x).view(len(x), 5, 320).permute(2, 0, 1))
        votes = torch.bmm(capsules, self.weight).view(320, len(x), CLASSES, 10)
        votes = votes.permute(1, 2, 0, 3).contiguous()
        logits = torch.zeros(votes.shape[:3], device=x.device)
        for _ in range(2):
            outputs = squash(logits.softmax(1).unsqueeze(2) @ votes.detach())
            logits = logits + (outputs @ votes.detach().transpose(2, 3)).squeeze(2)
        return squash(logits.softmax(1).unsqueeze(2) @ votes).squeeze(2).norm(dim=-1)

    @staticmethod
    def loss(lengths: Tensor, labels: Tensor) -> Tensor:
        true = functional.one_hot(labels, CLASSES)
        losses = true * (0.9 - lengths).relu() ** 2 + 0.5 * (1 - true) * (lengths - 0.1).relu() ** 2
        return losses.sum(1).mean()


class SubCNN(nn.Module):
    loss = staticmethod(functional.cross_entropy)

    def __init__(self, boundaries: Tensor) -> None:
        super().__init__()
        self.register_buffer("boundaries", boundaries)
        self.branches = nn.ModuleList(self.branch() for _ in range(len(boundaries) + 1))
        self.head = nn.Sequential(nn.Linear(1024, 50), nn.ReLU(), nn.Linear(50, CLASSES))

    @staticmethod
    def branch() -> nn.Sequential:
        layers, inputs = nn.Sequential(), 1
        for width, kernel, stride in (16, 8, 2), (64, 4, 2), (256, 4, 2), (512, 2, 1):
            for _ in range(2):
                layers.extend([nn.Conv1d(inputs, width, kernel, stride), nn.ReLU()])
                nn.init.kaiming_normal_(layers[-2].weight, nonlinearity="relu")
                nn.init.zeros_(layers[-2].bias)
                inputs = width
            layers.append(nn.MaxPool1d(2))
        return layers.append(nn.Flatten())

    def forward(self, x: Tensor) -> Tensor:
        means = x.mean(-1, keepdim=True)
        x = (x - means) / (x.amax(-1, keepdim=True) - x.amin(-1, keepdim=True))
        if len(self.branches) == 1:
            return self.head(self.branches[0](x))
        cluster = torch.bucketize(means.flatten(), self.boundaries)
        features = x.new_zeros(len(x), 1024)
        for index, branch in enumerate(self.branches):
            if (members := cluster == index).any():
                features[members] = branch(x[members])
        return self.head(features)


@torch.no_grad()
def evaluate(model: nn.Module, loader: DataLoader, device: str) -> tuple[float, float]:
    model.eval()
    pairs = [(model(x.to(device)), y.to(device)) for x, y in loader]
    scores, labels = map(torch.cat, zip(*pairs))
    return model.loss(scores, labels).item(), (scores.argmax(1) == labels).float().mean().item()


def main(prepared: str, name: str, seeds: int, epochs: int, device: str) -> None:
    arrays = np.load(prepared)
    signal, window = torch.from_numpy(arrays["signal"]), int(arrays["window"])
    train, val, test = (Windows(signal, arrays[s], window) for s in ("train", "val", "test"))
    capsules = name == "eca_cn"
    for seed in range(seeds):
        torch.manual_seed(seed)
        np.random.seed(seed)
        loader = DataLoader(train, 64 if capsules else 30, shuffle=True, drop_last=True)
        boundaries = torch.from_numpy(arrays["boundaries"] if name == "subcnn" else np.zeros(0))
        model = CapsuleNetwork(float(arrays["level"])) if capsules else SubCNN(boundaries)
        optimizer = torch.optim.Adam(model.to(device).parameters(), 5e-4)
        if capsules:
            schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, epochs * len(loader))
        best = np.inf, {}
        for _ in range(epochs):
            model.train()
            for x, y in loader:
                optimizer.zero_grad()
                model.loss(model(x.to(device)), y.to(device)).backward()
                optimizer.step()
                if capsules:
                    schedule.step()
            if (loss := evaluate(model, DataLoader(val, 128), device)[0]) < best[0]:
                best = loss, copy.deepcopy(model.state_dict())
        model.load_state_dict(best[1])
        print(evaluate(model, DataLoader(test, 128), device)[1])


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4]), sys.argv[5])
