"""A sweep's Optuna study, on a journal file that survives kills and damage."""

import json
import uuid
from pathlib import Path
from typing import Any, Literal

import optuna
from optuna.storages.journal import JournalFileBackend

from gearzoo.core.errors import DamagedError
from gearzoo.core.files import write_bytes, writing
from gearzoo.core.terminal import say


class _HeldLock:
    """The folder's lock covers the journal, whose own lock file would outlive a kill."""

    def acquire(self) -> bool:
        return True

    def release(self) -> None:
        pass


def open_study(journal: Path, goal: Literal["minimize", "maximize"]) -> optuna.Study:
    if journal.exists():
        _cut_at_damage(journal)
    lock: Any = _HeldLock()
    try:
        with writing(journal):
            storage = optuna.storages.JournalStorage(JournalFileBackend(str(journal), lock))
            return optuna.create_study(
                storage=storage,
                study_name="sweep",
                direction=goal,
                load_if_exists=True,
            )
    except (KeyError, TypeError, AssertionError, IndexError) as error:
        fix = "Move it away and run the command again, which takes up the trials' folders"
        raise DamagedError(journal, fix) from error


def _cut_at_damage(journal: Path) -> None:
    """What follows a damaged line is done again, from the trials' folders where they fit."""
    content = journal.read_bytes()
    *lines, torn = content.split(b"\n")
    whole = next((n for n, line in enumerate(lines) if not _is_entry(line)), len(lines))
    if whole < len(lines):
        kept = journal.with_name(f"damaged-{uuid.uuid4().hex[:6]}-{journal.name}")
        write_bytes(kept, content)
        say(
            f"{journal} is damaged from line {whole + 1}, and is rebuilt. The old one is "
            f"{kept.name}."
        )
    if torn or whole < len(lines):
        write_bytes(journal, b"".join(line + b"\n" for line in lines[:whole]))


def _is_entry(line: bytes) -> bool:
    try:
        return "op_code" in json.loads(line)
    except (ValueError, TypeError):
        return False
