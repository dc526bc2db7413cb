"""A study's ledger on disk, with enough of a description to refuse any other study's."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fastmle.codegen.native import remove_drafts
from fastmle.models.sources import Generated
from fastmle.study import container
from fastmle.study.design import Design
from fastmle.study.fingerprints import build, fingerprint
from fastmle.study.ledger import Entry, Ledger

_SECONDS = 1.0
_MOST_TIME_WRITING = 0.1  # kept replicates can make the file too large to write each second


class Checkpoint:
    def __init__(self, path: Any) -> None:
        self._path = container.resolved(path)
        self._stored = container.read(self._path, "checkpoint") if self._path.exists() else None
        self.seed: int | None = None
        if self._stored is not None:
            with container.checking(self._path):
                self.seed = int(self._stored["seed"])

    @contextlib.contextmanager
    def following(self, design: Design, ledger: Ledger) -> Iterator[Callable[[], None]]:
        """Fills the ledger from the file. Gives a function that saves it if it is time to, and saves it at the end."""
        identity = _identity(design)
        written = None if self._stored is None else self._restore(design, ledger, identity)
        remove_drafts(self._path)
        due = 0.0

        def save() -> None:
            nonlocal written, due
            start, done = time.monotonic(), sum(each.done for each in ledger.entries)
            if done != written:
                self._write(design, ledger, identity)
            written, due = done, start + max(_SECONDS, (time.monotonic() - start) / _MOST_TIME_WRITING)

        save()  # a path that cannot be written fails now, and the seed is on record
        try:
            yield lambda: save() if time.monotonic() >= due else None
        finally:
            save()

    def _write(self, design: Design, ledger: Ledger, identity: dict[str, str]) -> None:
        cells = [
            {**each._asdict(), "kept": ledger.kept[at][:, : each.done] if design.options.keep and each.done else None}
            for at, each in enumerate(ledger.entries)
        ]
        try:
            container.write(self._path, "checkpoint", {"seed": design.seed, "identity": identity, "cells": cells})
        except OSError as error:
            message = f"cannot write the checkpoint ({error.strerror}); what it already holds is intact"
            raise OSError(error.errno, message, str(self._path)) from None

    def _restore(self, design: Design, ledger: Ledger, identity: dict[str, str]) -> int:
        """Returns the number of replicates restored."""
        stored: Any = self._stored
        self._stored = None
        with container.checking(self._path):
            changed = [name for name, value in identity.items() if stored["identity"].get(name) != value]
            most = max(cell["done"] for cell in stored["cells"])
        if changed:
            raise ValueError(
                f"the checkpoint {self._path} is of another study, which differs in: {', '.join(changed)}. "
                "Repeat the first call, or give another path"
            )
        if most > design.reps:
            raise ValueError(
                f"the checkpoint {self._path} already holds {most:,} replicates of a cell, more than reps = "
                f"{design.reps:,}; ask for at least that many, or give another path and rng={design.seed}"
            )
        with container.checking(self._path):
            for at, cell in zip(range(len(design.cells)), stored["cells"], strict=True):
                ledger.entries[at] = entry = _entry(design, at, cell)
                if design.options.keep and entry.done:
                    container.require(cell["kept"].shape[1:] == (cell["done"],), "the number of kept replicates")
                    ledger.keep(at, 0, cell["kept"][:, : entry.done])
        return sum(each.done for each in ledger.entries)


def _entry(design: Design, at: int, cell: dict[str, Any]) -> Entry:
    done, total, tail = cell["done"], cell["total"], cell["tail"]
    container.require(type(done) is int and done >= 0, "a count")
    extra, shape = done % design.chunk_size(at), (design.places[at][0].job.width,)
    for sums, count in ((total, done - extra), (tail, extra)):
        container.require(sums.shape == shape if count else sums is None, "the size of a tally")
    # A longer study does the last part of a chunk again, as a whole one.
    return Entry(done, total, tail) if done == design.reps else Entry(done - extra, total)


def _identity(design: Design) -> dict[str, str]:
    """A hash of each thing that the figures depend on, but for `reps`."""
    options, jobs = design.options, [group.job for group in design.groups]
    targets = [
        [(each.label, each.index, each.node and each.node.digest, each.probability) for each in job.targets]
        for job in jobs
    ]
    parts = {
        "the version of fastmle": build(),
        "rng": design.seed,
        "truth": [cell.truth for cell in design.cells],
        "the data generated": [_first_values(design, group.cells[0]) for group in design.groups],
        "n": [cell.n for cell in design.cells],
        "model": [cell.model for cell in design.cells],
        "targets": targets,
        "intervals": [([row for row in job.rows if row.estimator == "mle"], job.bootstrap) for job in jobs],
        "estimators": [
            ([row for row in job.rows if row.estimator != "mle"], job.row_targets if options.estimators else None)
            for job in jobs
        ]
        + [each if isinstance(each, str) else each[1] for each in options.estimators.values()],
        "tests": [(job.test_rows, job.plan.tests) for job in jobs],
        "confidence_level": options.confidence_level,
        "information": options.information,
        "censoring": design.censoring,
        "keep": options.keep,
    }
    return {name: fingerprint(value) for name, value in parts.items()}


def _first_values(design: Design, cell: int) -> Any:
    """A generator may read what no hash of its code sees, such as a file. Another processor's rounding is dropped."""
    source = design.source(cell)
    if not isinstance(source, Generated):
        return None
    samples = source.take(0, max(1, 1024 // source.n))
    mantissas, exponents = np.frexp(samples.values[:, :1024])
    return mantissas.astype(np.float32), exponents, samples.censored
