"""A study's running totals. Chunks merge in a fixed tree, so the bits do not depend on who computed them."""

from typing import NamedTuple

import numpy as np

from fastmle.study.design import Design
from fastmle.study.job import Span


class Entry(NamedTuple):
    """A cell's progress. Its sums have a row for each finished subtree, so that a longer run can go on from them."""

    done: int = 0
    sums: np.ndarray | None = None


class Ledger:
    """An entry is replaced in one step, so an interrupt cannot leave sums and their count apart."""

    def __init__(self, design: Design) -> None:
        self._design = design
        self._mergers = {group.job: group.job.merger() for group in design.groups}
        self.entries = [Entry()] * len(design.cells)
        self.kept: dict[int, np.ndarray] = {}

    def add(self, span: Span, sums: np.ndarray, kept: np.ndarray | None) -> None:
        cell, earlier = span.cell, self.entries[span.cell].sums
        if kept is not None:
            self.keep(cell, span.first, kept)
        if earlier is not None:
            sums = self._merged(cell, np.concatenate([earlier, sums]), False)
        self.entries[cell] = Entry(span.first + span.size, sums)

    def keep(self, cell: int, first: int, columns: np.ndarray) -> None:
        if cell not in self.kept:
            self.kept[cell] = np.empty((len(columns), self._design.reps))
        self.kept[cell][:, first : first + columns.shape[1]] = columns

    def sums(self, cell: int) -> np.ndarray:
        rows = self.entries[cell].sums
        assert rows is not None
        return (rows if len(rows) == 1 else self._merged(cell, rows.copy(), True))[0]

    def _merged(self, cell: int, sums: np.ndarray, final: bool) -> np.ndarray:
        return self._mergers[self._design.places[cell][0].job](sums, final)
