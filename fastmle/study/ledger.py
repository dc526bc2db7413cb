"""A study's running totals. Chunks are added in order, so the bits do not depend on who computed them."""

from typing import NamedTuple

import numpy as np

from fastmle.study.design import Design
from fastmle.study.job import Chunk


class Entry(NamedTuple):
    """A cell's progress. `total` covers whole chunks only, so that a longer run can go on from it."""

    done: int = 0
    total: np.ndarray | None = None
    tail: np.ndarray | None = None


class Ledger:
    """An entry is replaced in one step, so an interrupt cannot leave a total and its count apart."""

    def __init__(self, design: Design) -> None:
        self._design = design
        self._mergers = {group.job: group.job.merger() for group in design.groups}
        self.entries = [Entry()] * len(design.cells)
        self.kept: dict[int, np.ndarray] = {}

    def add(self, chunk: Chunk, sums: np.ndarray, kept: np.ndarray | None) -> None:
        cell, done = chunk.cell, chunk.first + chunk.count
        if kept is not None:
            self.keep(cell, chunk.first, kept)
        if chunk.count < self._design.chunk_size(cell):
            self.entries[cell] = Entry(done, self.entries[cell].total, sums)
        else:
            self.entries[cell] = Entry(done, self._sum(cell, sums))

    def keep(self, cell: int, first: int, columns: np.ndarray) -> None:
        if cell not in self.kept:
            self.kept[cell] = np.empty((len(columns), self._design.reps))
        self.kept[cell][:, first : first + columns.shape[1]] = columns

    def _sum(self, cell: int, sums: np.ndarray) -> np.ndarray:
        if (total := self.entries[cell].total) is None:
            return sums
        total = total.copy()
        self._mergers[self._design.places[cell][0].job](total, sums.copy())
        return total

    def sums(self, cell: int) -> np.ndarray | None:
        _, total, tail = self.entries[cell]
        return total if tail is None else self._sum(cell, tail)
