"""A study's ledger on disk, with enough of a description to refuse any other study's."""

import contextlib
import time
from collections.abc import Callable, Iterator
from dataclasses import astuple
from typing import Any

import numpy as np

from fastmle.codegen.native import remove_drafts
from fastmle.kernels.layout import STATUS_COUNT
from fastmle.models.distribution import Distribution
from fastmle.models.sources import Generated
from fastmle.study import container
from fastmle.study.cells import Frozen, Generator
from fastmle.study.design import Design
from fastmle.study.fingerprints import fingerprint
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
    done, sums = cell["done"], cell["sums"]
    container.require(type(done) is int and (done > 0) == (sums is not None), "a count")
    if sums is None:
        return Entry()
    container.require(sums.shape[1:] == (design.places[at][0].job.width,), "the size of a tally")
    sizes = sums[:, :STATUS_COUNT].sum(axis=1)
    container.require(sizes.sum() == done and sizes.min() > 0, "a count")
    if done == design.reps or done % design.chunk_sizes[at] == 0:
        return Entry(done, sums)
    # A longer study does the last part of a chunk again, as a whole one.
    return Entry(done - int(sizes[-1]), sums[:-1]) if len(sums) > 1 else Entry()


def _identity(design: Design) -> dict[str, str]:
    """A hash of each thing that the figures depend on, but for `reps`. None holds fastmle's own code or classes."""
    options, layouts = design.options, [group.job.layout for group in design.groups]

    def rows(own: bool) -> list[Any]:
        return [[tuple(row) for row in each.rows if (row.estimator == "mle") == own] for each in layouts]

    parts = {
        "rng": design.seed,
        "truth": [_law(cell.truth) for cell in design.cells],
        "the data generated": [_first_values(design, group.cells[0]) for group in design.groups],
        "n": [cell.n for cell in design.cells],
        "model": [cell.model.fingerprint for cell in design.cells],
        "targets": [
            [(target.label, target.node and target.node.digest, target.probability) for target in each.targets]
            for each in layouts
        ],
        "intervals": [rows(True), [each.bootstrap and astuple(each.bootstrap) for each in layouts]],
        "estimators": [
            rows(False),
            [each.row_targets for each in layouts if options.estimators],
            [each if isinstance(each, str) else each[1] for each in options.estimators.values()],
        ],
        "tests": [(list(map(tuple, each.test_rows)), each.plan.tests) for each in layouts],
        "confidence_level": options.confidence_level,
        "information": options.information,
        "censoring": _law(design.censoring),
        "keep": options.keep,
    }
    return {name: fingerprint(value) for name, value in parts.items()}


def _law(given: Any) -> Any:
    if isinstance(given, Distribution):
        return given.family.fingerprint, given.point
    return vars(given) if isinstance(given, Generator) else given.law if isinstance(given, Frozen) else given


def _first_values(design: Design, cell: int) -> Any:
    """These show a change in a sampler, or in a file that a generator reads. A processor's rounding is dropped."""
    source = design.source(cell)
    count = 1024 if isinstance(source, Generated) else 4
    samples = source.take(0, max(1, count // source.n))
    mantissas, exponents = np.frexp(samples.values[:, :count])
    return mantissas.astype(np.float32), exponents, samples.censored
