"""What a checkpoint records about its training."""

from typing import TypedDict


class Provenance(TypedDict, total=False):
    seed: int
    #: The dataset's name and options.
    data: dict[str, object]
    simulated: bool
    #: For each recording's content hash, the sample up to which it trained or validated.
    seen: dict[str, int]
    #: A sample of those recordings' landmarks, by which their copies and pieces are recognised.
    landmarks: str
    #: What its method had to say.
    remark: str
