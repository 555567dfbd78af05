"""One file's windows for a trained model, a block at a time and without the cache."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import torch

from gearzoo.core.batch import Batch
from gearzoo.core.errors import UserError
from gearzoo.core.spec import DataSpec
from gearzoo.data.corpus import check_length
from gearzoo.data.kinematics import Kinematics, order_table
from gearzoo.data.loader import evaluation_batch
from gearzoo.data.opening import segments_of
from gearzoo.data.order_tracking import by_angle
from gearzoo.data.recording import Recording
from gearzoo.data.resampling import resampled
from gearzoo.data.selection import FileSettings


def batches_of(
    recording: Recording,
    settings: FileSettings,
    spec: DataSpec,
    required: Sequence[str] | None,
    *,
    with_speed: bool = False,
) -> Iterator[Batch]:
    """`required` are the orders that the model needs, or None if it takes no kinematics."""
    selection = settings.selection(spec)
    for part in segments_of(recording, settings.variable, settings.segments):
        whole = selection.open(part, keep=False)
        signal = resampled(selection.pick(whole), spec.sample_rate, spec.band)
        blocks, length, kinematics = signal.blocks(spec.window), len(signal), None
        rpm = part.rpm or settings.rpm or 0
        if with_speed and not rpm:
            with suppress(UserError):
                rpm = settings.shaft_of(part, whole, spec.sample_rate).mean_rpm
        if spec.turns or required is not None:
            shaft = settings.shaft_of(part, whole, spec.sample_rate)
        if required is not None:
            orders = order_table([part], settings, spec.orders, required)
            kinematics = Kinematics(spec, [shaft], orders, np.zeros(1, np.int64))
        if spec.turns:
            rate, per_turn = spec.sample_rate or 1, spec.window / spec.turns
            tracked = by_angle(signal.source, signal.samples(), rate, shaft, per_turn)
            blocks, length = iter([tracked]), len(tracked)
        check_length(signal.source, length, spec.window, spec.turns)
        done = 0
        for block in (block for block in blocks if len(block) >= spec.window):
            windows = torch.from_numpy(block).unfold(0, spec.window, spec.window)
            for batch in windows.split(evaluation_batch(spec)):
                starts, done = (done + np.arange(len(batch))) * spec.window, done + len(batch)
                extra = tuple(map(torch.from_numpy, kinematics.at(starts))) if kinematics else ()
                yield Batch(
                    batch.contiguous(), kinematics=extra, rpm=torch.full((len(batch),), float(rpm))
                )
