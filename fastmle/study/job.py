"""The work on one chunk of one cell: draw, fit, run the rivals, and tally."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from fastmle.codegen.native import builtin
from fastmle.fitting import batches, inference
from fastmle.kernels.layout import DETAIL_VECTORS, STATUS_COLUMN, STATUS_COUNT, TARGET_COLUMN, Sum
from fastmle.models import arguments, asymptotics, choices, plans
from fastmle.models.bootstrap import Bootstrap, Resampler
from fastmle.models.family import Family
from fastmle.models.sources import Kind, Samples, Source
from fastmle.models.targets import Target, resolve, resolve_all
from fastmle.models.workspace import Workspace, address_of
from fastmle.study.cells import Cell
from fastmle.study.rivals import Rival

_TALLY, _MERGE = builtin("tally.tally"), builtin("tally.merge")
_CHUNK_WORK = 2**21  # observations: a few milliseconds
BIAS_CORRECTED = "bias_corrected"


class Options(NamedTuple):
    """The arguments of `simulate` that say what to compute."""

    targets: Any
    intervals: Any
    confidence_level: float
    estimators: Mapping[str, Any]
    tests: Mapping[str, Any]
    information: str
    keep: bool


class Row(NamedTuple):
    """A tallied row. A test has no target, and `defined` is false if its method does not apply."""

    label: str
    estimator: str
    method: str | None
    defined: bool = True


class Chunk(NamedTuple):
    """All that a worker needs, with the job, for replicates `first` to `first + count` of a cell."""

    cell: int
    first: int
    count: int  # type: ignore[assignment]
    source: Source
    truths: np.ndarray
    bootstrap_key: bytes  # empty without a bootstrap


class Job:
    """Shared by the cells that have one model and one kind of source. It can be sent to another process."""

    def __init__(self, family: Family, kind: Kind, options: Options, first: Source, point: np.ndarray) -> None:
        self.family, self._options = family, options
        self.targets = _reported_targets(family, options.targets)
        self.rows: list[Row] = []
        self.test_rows: list[Row] = []
        self.row_targets: list[int] = []
        self.test_criticals: list[float] = []
        self.bootstrap: Bootstrap | None = None
        self._resampler: Resampler | None = None
        self._chunk_sizes: dict[int, int] = {}
        reported = len(self.targets)
        self._methods = self._choose_methods()
        self._rivals = self._read_rivals(kind, first)
        nulls = {label: inference.read_null(family, null, point) for label, null in options.tests.items()}
        tests = tuple(tuple(zip(map(self._position, found), values, strict=True)) for found, values in nulls.values())
        self._kept = [self._position(each) for each in resolve_all(family, family.elements)] if options.keep else []

        level = options.confidence_level
        compiled = [
            (at, method)
            for at in range(reported)
            for method, defined in self._methods[at]
            if defined and method in ("wald_link", "score", "lr")
        ]
        self.plan = plans.Plan(
            family,
            kind,
            plans.Solver(information=options.information, tolerance=plans.STUDY_TOLERANCE),
            tuple(self.targets),
            tuple(inference.kernel_interval(at, self.targets[at], str(method), level) for at, method in compiled),
            tests,
            score_tests=bool(tests) and family.prior is None and options.information != "sandwich",
            detail=options.keep or bool(self.bootstrap) or any(f == BIAS_CORRECTED for *_, f, _ in self._rivals),
        )
        tallied = self._lay_out_estimates(reported, compiled) + self._lay_out_tests(nulls)
        fields = {"tallied": np.array(tallied, np.int64), "tallied_count": len(tallied)}
        self.program = plans.build(
            self.plan, self._spare - self.plan.columns, fields, {"wald_z": arguments.normal_critical(level)}
        )
        self.width = STATUS_COUNT + len(Sum) * len(tallied)

    def _position(self, target: Target) -> int:
        if target not in self.targets:
            self.targets.append(target)
        return self.targets.index(target)

    def _choose_methods(self) -> list[list[tuple[str | Bootstrap | None, bool]]]:
        """By target: each interval method, and whether it is defined."""
        options, given = self._options, self._options.intervals
        if given is None:
            chosen = [[inference.default_method(each)] for each in self.targets]
        else:
            listed = [given] if isinstance(given, str | Bootstrap) else given
            chosen = [list(dict.fromkeys(map(inference.interval_method, listed)))] * len(self.targets)  # type: ignore[arg-type]
            for method in (each for each in chosen[0] if isinstance(each, Bootstrap)):
                if self.bootstrap:
                    raise ValueError(
                        "a study takes one bootstrap method; run another with the same seed to compare two"
                    )
                self.bootstrap = method
                self._resampler = Resampler(
                    self.family, tuple(self.targets), method.resamples, options.confidence_level
                )
        return [
            [(each, inference.is_defined(each, [target], options.information)) for each in methods] or [(None, False)]
            for target, methods in zip(self.targets, chosen, strict=True)
        ]

    def _read_rivals(self, kind: Kind, first: Source) -> list[tuple[str, list[int], Any, int]]:
        """Each one's label, targets, function and number of columns."""
        found: list[tuple[str, list[int], Any, int]] = []
        reported = list(range(len(self.targets)))
        for label, given in self._options.estimators.items():
            if label == "mle":
                raise ValueError('the label "mle" is taken; give the estimator another')
            if isinstance(given, str) and arguments.choice("estimator", given, [BIAS_CORRECTED]):
                asymptotics.require_expansions(self.family, kind.censored)
                found.append((label, reported, BIAS_CORRECTED, len(reported)))
            elif isinstance(given, tuple | list) and len(given) == 2 and callable(given[1]):
                named = [each for each in self.targets if isinstance(given[0], str) and each.label == given[0]]
                target = self._position(named[0] if named else resolve(self.family, given[0]))
                rival = Rival(label, given[1])
                found.append((label, [target], rival, rival(first.take(0, 1)).shape[1]))
            else:
                raise TypeError(
                    f'the estimator {label!r} must be "{BIAS_CORRECTED}" or (target, function), not {given!r}'
                )
        return found

    def _lay_out_estimates(self, reported: int, compiled: list[tuple[int, Any]]) -> list[tuple[int, ...]]:
        """The rows, and the columns of each: estimate, error, low and high. Spare columns follow the plan's."""
        plan = self.plan
        self._blank = plan.columns
        self._bootstrap_column = self._blank + 1
        self._spare = self._rival_column = self._bootstrap_column + 2 * reported * bool(self.bootstrap)
        entries = []
        for at in range(reported):
            estimate = TARGET_COLUMN + 2 * at
            for method, defined in self._methods[at]:
                if not defined or method == "wald":
                    low = high = estimate + 1  # the tally then makes Wald's limits from the error
                elif isinstance(method, Bootstrap):
                    low = self._bootstrap_column + 2 * at
                    high = low + 1
                else:
                    low = plan.interval_column + 2 * compiled.index((at, method))
                    high = low + 1
                name = "bootstrap" if isinstance(method, Bootstrap) else method
                entries.append((at, "mle", name, defined, (estimate, estimate + 1, low, high)))
        for label, positions, function, width in self._rivals:
            for offset, at in enumerate(positions):
                own = function != BIAS_CORRECTED and width == 3
                error = TARGET_COLUMN + 2 * at + 1 if function == BIAS_CORRECTED else self._blank
                limits = (self._spare + 1, self._spare + 2) if own else (error, error)
                entries.append((at, label, "own" if own else None, own, (self._spare + offset, error, *limits)))
            self._spare += width
        entries.sort(key=lambda entry: entry[0])
        self.rows = [Row(self.targets[at].label, *rest) for at, *rest, _ in entries]  # type: ignore[arg-type]
        self.row_targets = [entry[0] for entry in entries]
        return [entry[-1] for entry in entries]

    def _lay_out_tests(self, nulls: Mapping[str, tuple[list[Target], list[float]]]) -> list[tuple[int, ...]]:
        """A statistic is tallied as an estimate whose truth is the critical value."""
        columns: list[tuple[int, ...]] = []
        for label, (targets, _) in nulls.items():
            degrees = sum(each.degrees for each in targets)
            for method in choices.TESTS:
                trusted = method == "wald" or self._options.information != "sandwich"
                defined = trusted and (method != "score" or self.plan.score_tests)
                defined = defined and inference.is_defined(method, targets, self._options.information)
                self.test_rows.append(Row(str(label), "mle", method, defined))
                self.test_criticals.append(inference.chi_squared_critical(degrees, self._options.confidence_level))
                columns.append((self.plan.test_column + len(columns), *[self._blank] * 3))
        return columns

    def chunk_size(self, cell: Cell) -> int:
        """It depends only on the model and n, and on a bootstrap, which costs hundreds of fits."""
        if cell.n not in self._chunk_sizes:
            work = _CHUNK_WORK * (2 / self.bootstrap.resamples if self.bootstrap else 1)
            self._chunk_sizes[cell.n] = batches.chunk_size(self.family.model, cell.n, work)
        return self._chunk_sizes[cell.n]

    def cancel(self) -> None:
        self.program.cancel()
        if self._resampler:
            self._resampler.cancel()

    def run(self, chunk: Chunk) -> tuple[np.ndarray, np.ndarray | None]:
        """The chunk's sums and, if they are kept, the columns of its fits."""
        source, count, plan = chunk.source, chunk.count, self.plan
        samples: Samples | None = None
        if any(callable(function) for *_, function, _ in self._rivals) or (self.bootstrap and source.kind.censored):
            samples = source.take(chunk.first, count)
        workspace = self.program.acquire(source.n)
        source.feed(workspace, chunk.first, count)
        workspace.run(count, out := workspace.columns(count))
        if self._rivals or self.bootstrap or plan.tests:
            self._fill_spare_columns(chunk, out[:, :count], samples)
        sums = np.empty(self.width)
        workspace["truths"] = chunk.truths
        workspace.call(_TALLY, address_of(sums))
        kept = None
        if self._kept:
            pairs = [TARGET_COLUMN + 2 * at + side for at in self._kept for side in (0, 1)]
            kept = out[[STATUS_COLUMN, *pairs, *range(plan.detail_column, plan.columns)], :count]
        self.program.release(workspace)
        return sums, kept

    def _fill_spare_columns(self, chunk: Chunk, out: np.ndarray, samples: Samples | None) -> None:
        out[self._blank] = math.nan
        start = self.plan.detail_column + DETAIL_VECTORS
        points, n = out[start : start + len(self.family.fixed_point)].T, chunk.source.n
        if self._resampler:
            data = samples if chunk.source.kind.censored else None
            limits = self._resampler.limits(points, n, chunk.bootstrap_key, chunk.first, data)
            out[self._bootstrap_column : self._rival_column] = limits.reshape(-1, chunk.count)
        column = self._rival_column
        for _, positions, function, width in self._rivals:
            if function == BIAS_CORRECTED:
                targets, estimates = self.targets[: len(positions)], out[TARGET_COLUMN::2][: len(positions)].T
                values = inference.corrected(self.family, targets, estimates, out[STATUS_COLUMN], points, n)
            else:
                assert samples is not None
                values = function(samples)
            out[column : column + width], column = values.T, column + width

    def merger(self) -> Callable[[np.ndarray, np.ndarray], None]:
        """A function that adds one chunk's sums, which it spoils, to a total."""
        workspace = Workspace(self.program)

        def merge(total: np.ndarray, sums: np.ndarray) -> None:
            workspace["out"] = total
            workspace.call(_MERGE, address_of(sums))

        for kernel in (_TALLY, _MERGE):
            workspace.entry(kernel)  # compiled now, so that neither a thread nor a longer study waits for it
        return merge


def _reported_targets(family: Family, given: Any) -> list[Target]:
    targets = resolve_all(family, given)
    labels = [each.label for each in targets]
    if not labels or len(set(labels)) < len(labels):
        raise ValueError(f"a study needs targets with distinct labels, not {labels}; pass a dict to name them")
    return targets
