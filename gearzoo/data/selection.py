"""What to take from each recording, for training or for a trained model."""

from dataclasses import dataclass

from gearzoo.config.schema import Positive
from gearzoo.core.errors import UserError
from gearzoo.core.spec import DataSpec
from gearzoo.data.channels import ChannelPlan, Channels, choose, follow
from gearzoo.data.opening import Segments, open_recording
from gearzoo.data.readers.table import Rate
from gearzoo.data.readers.variables import NoSuchVariableError
from gearzoo.data.recording import Recording
from gearzoo.data.shafts import Motion
from gearzoo.data.signal import Signal


@dataclass(frozen=True)
class FileSettings(Motion):
    """The `data.*` keys of the commands that take files."""

    #: The rate of files that state none.
    sample_rate: Positive | None = None
    variable: str | None = None
    channels: Channels | None = None
    segments: Segments | None = None

    def selection(self, model: DataSpec | None = None) -> "Selection":
        return Selection(self.channels, self.sample_rate, self.variable, model)


@dataclass(frozen=True)
class Selection:
    #: None takes every sensor, or the channels of `model`.
    channels: Channels | None = None
    #: The rate of recordings that state none. Without `model`, it is the common rate too.
    sample_rate: float | None = None
    variable: str | None = None
    #: The input of a trained model, which the recordings are to be read like.
    model: DataSpec | None = None

    def __post_init__(self) -> None:
        if self.model and self.channels and len(self.channels) != self.model.channels:
            raise UserError(
                f"The model takes {self.model.channels} channel(s). "
                "List that many in data.channels."
            )

    def open(self, recording: Recording, number: int = 0, *, keep: bool = True) -> Signal:
        """The recording at its own rate, with all of its sensors."""
        inherited = self.model.variable if self.model else None
        try:
            signal = open_recording(recording, number, self.variable or inherited, keep=keep)
        except NoSuchVariableError:
            if self.variable or not inherited:
                raise
            # The training files' variable is no demand on other files.
            signal = open_recording(recording, number, None, keep=keep)
        stated = recording.sample_rate and Rate(recording.sample_rate, "the dataset's table")
        return signal.at_rate(stated or None, self.sample_rate)

    def pick(self, signal: Signal) -> Signal:
        if self.model and not self.channels:
            spec = self.model
            return follow(signal, ChannelPlan(spec.columns, spec.column_names, spec.layout))
        return choose(signal, self.channels)
