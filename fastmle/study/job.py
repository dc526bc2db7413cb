"""The work on runs of replicates: draw, fit, run the rivals, and tally each chunk."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fastmle.codegen.native import address_of, builtin
from fastmle.fitting import batches, inference
from fastmle.kernels.layout import DETAIL_VECTORS, STATUS_COLUMN, STATUS_COUNT, TARGET_COLUMN, Sum
from fastmle.models import arguments, plans
from fastmle.models.bootstrap import Resampler
from fastmle.models.sources import Source, generated_batch
from fastmle.models.workspace import SLOTS, Workspace
from fastmle.study.rows import Layout

_TALLY, _MERGE, _RUN_SPANS = builtin("tally.tally"), builtin("merge.merge"), builtin("pipeline.run_spans")
_CHUNK_WORK = 2**17  # observations: a chunk's columns stay in the cache, and even a short study fills many threads
_MOST_CHUNKS, _MOST_CHUNKS_HELD = 4096, 16  # in a span; the second, if all their columns are held at once


class Span(NamedTuple):
    """All that a worker needs, with the job, for replicates `first` to `first + size` of a cell."""

    cell: int
    first: int
    size: int
    chunk: int  # replicates that are tallied together; only a cell's last chunk may have fewer
    source: Source
    truths: np.ndarray
    bootstrap_key: bytes  # empty without a bootstrap

    @property
    def chunks(self) -> int:
        return -(-self.size // self.chunk)


# A span's sums, in a few rows, and the columns of its fits if they are kept.
Result = tuple[np.ndarray, np.ndarray | None]


class Job:
    """Shared by the cells that have one model and one kind of source. It can be sent to another process."""

    def __init__(self, layout: Layout) -> None:
        self.layout, plan, level = layout, layout.plan, layout.options.confidence_level
        reported, bootstrap = tuple(layout.targets[: layout.reported]), layout.bootstrap
        self._resampler = bootstrap and Resampler(layout.family, reported, bootstrap.resamples, level)
        fields = {"tally": _TALLY, "merge": _MERGE, "tallied": layout.tallied, "tallied_count": len(layout.tallied)}
        self.program = plans.build(
            plan, layout.columns - plan.columns, fields, {"wald_z": arguments.normal_critical(level)}
        )
        self.width = STATUS_COUNT + len(Sum) * len(layout.tallied)
        self._kernels_suffice = plan.kind.drawn and not (bootstrap or layout.rivals or layout.kept_columns)
        self.most_chunks = _MOST_CHUNKS if self._kernels_suffice else _MOST_CHUNKS_HELD

    def chunk_size(self, n: int) -> int:
        """It depends only on the model, the kind of source and n, and on a bootstrap, which costs hundreds of fits."""
        model, bootstrap = self.layout.family.model, self.layout.bootstrap
        if bootstrap:
            return batches.chunk_size(model, n, 16 * _CHUNK_WORK / bootstrap.resamples)
        size = batches.chunk_size(model, n, _CHUNK_WORK)
        return size if self.layout.plan.kind.drawn else max(size, generated_batch(model, n))

    def cancel(self) -> None:
        self.program.cancel()
        if self._resampler:
            self._resampler.cancel()

    def run(self, spans: Sequence[Span]) -> list[Result]:
        """For spans of one n."""
        workspace = self.program.acquire(spans[0].source.n)
        workspace["chunk"] = spans[0].chunk
        if self._kernels_suffice:
            results = self._run_in_one_call(workspace, spans)
        else:
            results = [self._run_with_python(workspace, each) for each in spans]
        self.program.release(workspace)
        return results

    def _columns(self, workspace: Workspace, count: int) -> np.ndarray:
        out = workspace.columns(count)
        out[self.layout.blank_column] = math.nan
        return out

    def _run_in_one_call(self, workspace: Workspace, spans: Sequence[Span]) -> list[Result]:
        """Threads then seldom need the GIL, however small the cells are."""
        settings = []
        for span in spans:
            span.source.feed(workspace, span.first, span.size)
            workspace["count"], workspace["truths"] = span.size, span.truths
            settings.append(workspace.span_settings())
        ends = np.cumsum([span.chunks for span in spans]).tolist()
        sums = np.empty((ends[-1], self.width))
        workspace["spans"] = table = np.frombuffer(bytearray().join(words for words, _ in settings), np.int64)
        workspace["span_count"] = len(spans)
        workspace.write_to(self._columns(workspace, spans[0].chunk))
        workspace.call(_RUN_SPANS, address_of(sums))
        left = table.reshape(len(spans), -1)[:, SLOTS["count"]].tolist()
        return [(sums[first : first + rows].copy(), None) for first, rows in zip([0, *ends], left, strict=False)]

    def _run_with_python(self, workspace: Workspace, span: Span) -> Result:
        span.source.feed(workspace, span.first, span.size)
        workspace.run(span.size, out := self._columns(workspace, span.size))
        self._add_rivals_and_bootstrap(span, out[:, : span.size])
        kept = out[self.layout.kept_columns, : span.size] if self.layout.kept_columns else None
        sums = np.empty((span.chunks, self.width))
        workspace["truths"] = span.truths
        workspace.call(_TALLY, address_of(sums))
        return _merged(workspace, sums, span.first), kept

    def _add_rivals_and_bootstrap(self, span: Span, out: np.ndarray) -> None:
        layout, source = self.layout, span.source
        samples = functools.cache(lambda: source.take(span.first, span.size))
        points = out[layout.plan.detail_column + DETAIL_VECTORS :][: len(layout.family.fixed_point)].T
        if self._resampler:
            data = samples() if source.kind.censored else None
            limits = self._resampler.limits(points, source.n, span.bootstrap_key, span.first, data)
            out[layout.bootstrap_column : layout.rival_column] = limits.reshape(-1, span.size)
        column = layout.rival_column
        for _, _, function, width in layout.rivals:
            if function is None:
                targets, estimates = layout.targets[:width], out[TARGET_COLUMN::2][:width].T
                values = inference.corrected(layout.family, targets, estimates, out[STATUS_COLUMN], points, source.n)
            else:
                values = function(samples())
            out[column : column + width], column = values.T, column + width

    def merger(self) -> Callable[[np.ndarray, bool], np.ndarray]:
        """A function that merges a cell's rows of sums, which it spoils: as far as it may, or finally to one."""
        workspace = Workspace(self.program)
        workspace.entry(_RUN_SPANS)  # compiled now, so that no thread waits for it
        return lambda sums, final: _merged(workspace, sums, 0, final)


def _merged(workspace: Workspace, sums: np.ndarray, first: int, final: bool = False) -> np.ndarray:
    workspace["first"], workspace["count"], workspace["final"] = first, len(sums), final
    workspace.call(_MERGE, address_of(sums))
    return sums[: workspace.words[SLOTS["count"]]].copy()
