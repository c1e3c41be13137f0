"""The command line: arguments in, messages out."""

import atexit
import gc
import io
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from ..errors import InputError, Interrupted, RunError
from ..output.console import for_terminal, is_main_process
from ..trainers.processes import peer_advice
from .parser import parse

_RESUMABLE = {"train": " with --resume", "tapt": " with --resume", "compare": "", "label": ""}


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command. The status is 2 for bad input, 1 for work that failed, and 128 + N after signal N."""
    words = sys.argv[1:] if argv is None else argv
    command = next(iter(words), None)
    if argv is None:
        _spare_collections(command)
    for stream in (sys.stdout, sys.stderr):
        # Redirected output has the system's code page on Windows, which lacks most of the world's letters.
        if isinstance(stream, io.TextIOWrapper) and not stream.isatty():
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    previous_handler = signal.signal(signal.SIGTERM, _interrupt)
    try:
        with warnings.catch_warnings(), peer_advice():
            warnings.showwarning = _show_warning
            run_command, config = parse(words)
            run_command(config)
    except InputError as error:
        return _fail(f"Error: {error}", 2)
    except RunError as error:
        return _fail(f"Error: {error}", 1)
    except BrokenPipeError:
        return 1
    except OSError as error:
        place = f" ({error.filename})" if error.filename else ""
        return _fail(f"Error: {error.strerror or error}{place}. Check the disk's space and permissions.", 1)
    except KeyboardInterrupt as stop:
        advice = f" To go on, repeat the command{_RESUMABLE[command]}." if command in _RESUMABLE else ""
        return _fail(f"Stopped.{advice}", 128 + getattr(stop, "signal_number", signal.SIGINT))
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
    return 0


def _spare_collections(command: str | None) -> None:
    """Searching the libraries' objects for cycles takes a second while they are imported, and another at the exit."""
    atexit.register(gc.freeze)
    # Training leaves whole models in cycles, which must not wait.
    if command in ("audit", "predict"):
        gc.set_threshold(100_000)


def _interrupt(number: int, frame: Any) -> None:
    raise Interrupted(number)


def _show_warning(message: Warning | str, *args: Any, **kwargs: Any) -> None:
    if is_main_process():
        print(for_terminal(f"Warning: {message}"), file=sys.stderr, flush=True)


def _fail(message: str, status: int) -> int:
    print(for_terminal(message), file=sys.stderr)
    return status
