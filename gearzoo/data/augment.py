"""Changes to whole training batches, on the batch's device."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Augmentation:
    noise: float = 0.0
    gain: float = 0.0
    flip: bool = False

    def __call__(self, windows: Tensor) -> Tensor:
        if not (self.noise or self.gain or self.flip):
            return windows
        # The sensor's offset is no part of the vibration, so it stays as it is.
        offset = windows.mean(-1, keepdim=True)
        vibration = windows - offset
        draws = torch.rand(3, len(windows), 1, 1, device=windows.device)
        if self.noise:
            level = vibration.square().mean(-1, keepdim=True).sqrt()
            vibration.addcmul_(torch.randn_like(vibration), level * draws[0] * self.noise)
        factor = (1 + self.gain) ** (2 * draws[1] - 1)
        if self.flip:
            factor = torch.where(draws[2] < 0.5, -factor, factor)
        return torch.addcmul(offset, vibration, factor)


def add_noise(windows: Tensor, snr_db: float, generator: torch.Generator) -> Tensor:
    """White noise, `snr_db` decibels below the vibration in each window and channel."""
    level = windows.std(-1, keepdim=True) * 10 ** (-snr_db / 20)
    return windows + level * torch.randn(windows.shape, generator=generator)
