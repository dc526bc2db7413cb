"""A study's running totals. Chunks are added in order, so the bits do not depend on who computed them."""

import numpy as np

from fastmle.study.design import Design
from fastmle.study.job import Chunk


class Ledger:
    """`totals` and `done` cover whole chunks only, so that a longer run can go on from them; `tails` hold the rest."""

    def __init__(self, design: Design) -> None:
        self._design = design
        self._mergers = {group.job: group.job.merger() for group in design.groups}
        self.done = [0] * len(design.cells)
        self.totals: dict[int, np.ndarray] = {}
        self.tails: dict[int, np.ndarray] = {}
        self.kept: dict[int, np.ndarray] = {}

    def add(self, chunk: Chunk, sums: np.ndarray, kept: np.ndarray | None) -> None:
        cell, design = chunk.cell, self._design
        if kept is not None:
            if cell not in self.kept:
                self.kept[cell] = np.empty((len(kept), design.reps))
            self.kept[cell][:, chunk.first : chunk.first + chunk.count] = kept
        if chunk.count < design.chunk_size(cell):
            self.tails[cell] = sums
        else:
            # One statement, so that an interrupt cannot leave a total and its count apart.
            self.totals[cell], self.done[cell] = self._sum(cell, sums), chunk.first + chunk.count

    def _sum(self, cell: int, sums: np.ndarray) -> np.ndarray:
        if cell not in self.totals:
            return sums
        total = self.totals[cell].copy()
        self._mergers[self._design.places[cell][0].job](total, sums.copy())
        return total

    def sums(self, cell: int) -> np.ndarray:
        return self._sum(cell, self.tails[cell]) if cell in self.tails else self.totals[cell]
