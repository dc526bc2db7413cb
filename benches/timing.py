"""How anything is timed."""

import time

_LONG = 3.0  # seconds; a run this long is not repeated


def _seconds(run, count):
    start = time.perf_counter()
    run(count)
    return time.perf_counter() - start


def calibrate(run, seconds, least=1):
    """A count that takes about this long, and its time. The first call may compile, so it is not trusted if short."""
    count, taken = least, _seconds(run, least)
    taken = taken if taken > 10 * _LONG else _seconds(run, count)
    while taken < seconds / 2:
        count = int(count * min(30, seconds / taken))
        taken = _seconds(run, count)
    return count, taken


def rate(run, seconds, least=1):
    """Units a second: the best of three runs."""
    count, taken = calibrate(run, seconds, least)
    return count / min([taken, *(_seconds(run, count) for _ in range(2) if taken < _LONG)])
