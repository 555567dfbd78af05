"""The `gearzoo` command: parse, call the Python API, print."""

import gc
import io
import os
import signal
import sys
from types import FrameType

from gearzoo.core.errors import UserError


class _Stopped(BaseException):
    """A signal arrived. Libraries would give KeyboardInterrupt or SystemExit other statuses."""


def _stop(number: int, _: FrameType | None) -> None:
    raise _Stopped(number)


def main() -> None:
    under_agent = "WANDB_SWEEP_ID" in os.environ
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _stop)
    if isinstance(sys.stdout, io.TextIOWrapper):  # For names that the terminal cannot show.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        from gearzoo.cli.commands import app

        app(prog_name="gearzoo")
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except BrokenPipeError:  # As in `gearzoo list | head`.
        os._exit(128 + signal.SIGPIPE)
    except OSError as error:
        print(
            f"Error: {error}. Check the path, its permissions and the free space.", file=sys.stderr
        )
        sys.exit(2)
    except _Stopped as stopped:
        print("Stopped. The same command resumes.", file=sys.stderr, flush=True)
        if (
            under_agent
        ):  # It counts any exit status as a crash, and death by its own signal as none.
            signal.signal(stopped.args[0], signal.SIG_DFL)
            signal.raise_signal(stopped.args[0])
        os._exit(128 + stopped.args[0])  # Exit handlers would wait for W&B's server.
    finally:
        gc.freeze()  # Collecting the libraries' objects on the way out takes half a second.
