"""Print the share of test windows that are flagged unfamiliar, as they are and when spoilt.

Usage: python scripts/familiarity.py data=NAME [data.KEY=VALUE ...]
"""

import sys

import torch

from gearzoo.config import overrides as config
from gearzoo.config.resolution import resolve
from gearzoo.data.factory import open_data
from gearzoo.models.familiarity import Familiarity


def noise(like: torch.Tensor, slope: float) -> torch.Tensor:
    """Noise at each window's own level, whose power falls as frequency to the `slope`."""
    spectrum = torch.fft.rfft(torch.randn_like(like))
    spectrum /= torch.arange(1, spectrum.shape[-1] + 1) ** (slope / 2)
    shaped = torch.fft.irfft(spectrum, like.shape[-1])
    return shaped * like.std(-1, keepdim=True) / shaped.std(-1, keepdim=True)


def main() -> None:
    torch.manual_seed(0)
    data = open_data(resolve(config.load(None, sys.argv[1:])).data)
    detector = Familiarity(data.spec.channels, data.spec.window)
    detector.fit(data.fitting_loader())
    real = torch.cat([windows for windows, _ in data.test_dataloader()])
    cases = {
        "real": real,
        "white noise": noise(real, 0),
        "pink noise": noise(real, 1),
        "one dead sensor": torch.cat([real[:, :1] * 0, real[:, 1:]], 1),
        "times 9.81": real * 9.81,
        "divided by 9.81": real / 9.81,
        "times 1000": real * 1000,
    }
    for name, windows in cases.items():
        print(f"{name}: {(detector(windows) > 1).float().mean():.1%}")


if __name__ == "__main__":
    main()
