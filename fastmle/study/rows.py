"""What a study's options ask of one model: the plan, the rows that are tallied, and the columns that feed each."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fastmle.fitting import inference
from fastmle.kernels.layout import STATUS_COLUMN, TARGET_COLUMN
from fastmle.models import arguments, asymptotics, choices, plans
from fastmle.models.bootstrap import Bootstrap
from fastmle.models.family import Family
from fastmle.models.sources import Source
from fastmle.models.targets import Target, resolve, resolve_all
from fastmle.study.rivals import Rival

BIAS_CORRECTED = "bias_corrected"
_BY_KERNEL = ("wald_link", "score", "lr")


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


class Estimator(NamedTuple):
    """A rival of the MLE for the targets at these positions. Without a function, it is the bias-corrected MLE."""

    label: str
    positions: list[int]
    function: Rival | None
    width: int  # in columns


# A row, with the position of its target and the columns of its estimate, error, low and high.
_Entry = tuple[int, Row, tuple[int, int, int, int]]


class Layout:
    """The plan's columns come first. Then a blank one, the bootstrap's limits, and the rivals' results."""

    def __init__(self, family: Family, options: Options, first: Source, point: np.ndarray) -> None:
        self.family, self.options = family, options
        self.targets = _reported_targets(family, options.targets)
        self.reported = len(self.targets)
        asked = _asked_methods(options.intervals)
        methods = [self._methods(each, asked) for each in self.targets]
        self.bootstrap = next((each for each in asked or () if isinstance(each, Bootstrap)), None)
        self.rivals = [self._rival(label, given, first) for label, given in options.estimators.items()]
        nulls = {label: inference.read_null(family, null, point) for label, null in options.tests.items()}
        tests = tuple(tuple(zip(map(self._position, found), values, strict=True)) for found, values in nulls.values())
        kept = [self._position(each) for each in resolve_all(family, family.elements)] if options.keep else []
        by_kernel = [
            (at, how) for at, each in enumerate(methods) for how, defined in each if defined and how in _BY_KERNEL
        ]
        self.plan = plan = plans.Plan(
            family,
            first.kind,
            plans.Solver(information=options.information, tolerance=plans.STUDY_TOLERANCE),
            tuple(self.targets),
            tuple(
                inference.kernel_interval(at, self.targets[at], how, options.confidence_level) for at, how in by_kernel
            ),
            tests,
            score_tests=bool(tests) and family.prior is None and options.information != "sandwich",
            detail=options.keep or bool(self.bootstrap) or any(each.function is None for each in self.rivals),
        )
        pairs = [column for at in kept for column in _pair(TARGET_COLUMN, at)]
        self.kept_columns = [STATUS_COLUMN, *pairs, *range(plan.detail_column, plan.columns)] if kept else []
        self.blank_column, self.bootstrap_column = plan.columns, plan.columns + 1
        self.rival_column = self.bootstrap_column + 2 * self.reported * bool(self.bootstrap)
        self.columns = self.rival_column + sum(each.width for each in self.rivals)

        entries = sorted(self._own_entries(methods, by_kernel) + self._rival_entries(), key=lambda entry: entry[0])
        self.row_targets, self.rows = [at for at, _, _ in entries], [row for _, row, _ in entries]
        # A statistic is tallied as an estimate whose truth is the critical value.
        tested = [(label, method, found) for label, (found, _) in nulls.items() for method in choices.TESTS]
        self.test_rows = [Row(label, "mle", method, self._can_test(method, found)) for label, method, found in tested]
        self.test_criticals = [
            inference.chi_squared_critical(sum(each.degrees for each in found), options.confidence_level)
            for *_, found in tested
        ]
        statistics = [(plan.test_column + at, *[self.blank_column] * 3) for at in range(len(tested))]
        self.tallied = np.array([columns for *_, columns in entries] + statistics, np.int64)

    def _position(self, target: Target) -> int:
        if target not in self.targets:
            self.targets.append(target)
        return self.targets.index(target)

    def _methods(self, target: Target, asked: list[Any] | None) -> list[tuple[Any, bool]]:
        """Each interval method, and whether it is defined for the target."""
        chosen = [inference.default_method(target)] if asked is None else asked
        return [(each, inference.is_defined(each, [target], self.options.information)) for each in chosen] or [
            (None, False)
        ]

    def _can_test(self, method: str, targets: list[Target]) -> bool:
        if (method != "wald" and self.options.information == "sandwich") or (
            method == "score" and not self.plan.score_tests
        ):
            return False
        return inference.is_defined(method, targets, self.options.information)

    def _rival(self, label: str, given: Any, first: Source) -> Estimator:
        if label == "mle":
            raise ValueError('the label "mle" is taken; give the estimator another')
        if isinstance(given, str) and arguments.choice("estimator", given, [BIAS_CORRECTED]):
            asymptotics.require_expansions(self.family, first.kind.censored)
            return Estimator(label, list(range(self.reported)), None, self.reported)
        if not (isinstance(given, tuple | list) and len(given) == 2 and callable(given[1])):
            raise TypeError(f'the estimator {label!r} must be "{BIAS_CORRECTED}" or (target, function), not {given!r}')
        named = [each for each in self.targets if isinstance(given[0], str) and each.label == given[0]]
        position, function = (
            self._position(named[0] if named else resolve(self.family, given[0])),
            Rival(label, given[1]),
        )
        return Estimator(label, [position], function, function(first.take(0, 1)).shape[1])

    def _own_entries(self, methods: list[list[tuple[Any, bool]]], by_kernel: list[tuple[int, str]]) -> list[_Entry]:
        entries: list[_Entry] = []
        for at, each in enumerate(methods):
            estimate = TARGET_COLUMN + 2 * at
            for method, defined in each:
                limits = estimate + 1, estimate + 1  # the tally then makes Wald's limits from the error
                if isinstance(method, Bootstrap):
                    method, limits = "bootstrap", _pair(self.bootstrap_column, at)
                elif (at, method) in by_kernel:
                    limits = _pair(self.plan.interval_column, by_kernel.index((at, method)))
                row = Row(self.targets[at].label, "mle", method, defined)
                entries.append((at, row, (estimate, estimate + 1, *limits)))
        return entries

    def _rival_entries(self) -> list[_Entry]:
        entries: list[_Entry] = []
        column = self.rival_column
        for label, positions, function, width in self.rivals:
            own = function is not None and width == 3
            for offset, at in enumerate(positions):
                error = TARGET_COLUMN + 2 * at + 1 if function is None else self.blank_column
                limits = (column + 1, column + 2) if own else (error, error)
                row = Row(self.targets[at].label, label, "own" if own else None, own)
                entries.append((at, row, (column + offset, error, *limits)))
            column += width
        return entries


def _pair(first_column: int, index: int) -> tuple[int, int]:
    return first_column + 2 * index, first_column + 2 * index + 1


def _reported_targets(family: Family, given: Any) -> list[Target]:
    targets = resolve_all(family, given)
    labels = [each.label for each in targets]
    if not labels or len(set(labels)) < len(labels):
        raise ValueError(f"a study needs targets with distinct labels, not {labels}; pass a dict to name them")
    return targets


def _asked_methods(given: Any) -> list[str | Bootstrap] | None:
    if given is None:
        return None
    methods = list(
        dict.fromkeys(map(inference.interval_method, [given] if isinstance(given, str | Bootstrap) else given))
    )
    if sum(isinstance(each, Bootstrap) for each in methods) > 1:
        raise ValueError("a study takes one bootstrap method; run another with the same seed to compare two")
    return methods
