"""The `fastmle` command."""

import importlib
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from fastmle.cli.parser import read

_BAD_INPUT, _INTERRUPTED, _BROKEN_PIPE = 2, 130, 141  # the last two are a shell's 128 + signal


def _commands() -> Any:
    """Imported late, so that `--help` does not wait for NumPy."""
    return importlib.import_module("fastmle.cli.commands")


def main(words: Sequence[str] | None = None) -> int:
    """Runs a command line, and returns its exit code."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _commands().say(f"warning: {message}")
            given = read(sys.argv[1:] if words is None else words)
            if given.version:
                print("fastmle", importlib.import_module("importlib.metadata").version("fastmle"))
            else:
                getattr(_commands(), given.command)(given)
            sys.stdout.flush()
    except KeyboardInterrupt:
        _commands().say("interrupted")
        return _INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains as it flushes at exit
        return _BROKEN_PIPE
    except (ValueError, TypeError, OverflowError, OSError, ImportError) as error:
        _commands().say(f"error: {error}")
        return _BAD_INPUT
    return 0
