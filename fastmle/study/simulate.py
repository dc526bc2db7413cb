"""`simulate`: how the maximum-likelihood estimate behaves, for a model and a sample size."""

import contextlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from fastmle.models import arguments, choices, samplers
from fastmle.study import schedule
from fastmle.study.cells import Cell, read_cells
from fastmle.study.design import Design
from fastmle.study.ledger import Ledger
from fastmle.study.origins import read_censoring
from fastmle.study.progress import reporter
from fastmle.study.result import Study
from fastmle.study.rows import Options
from fastmle.study.summary import Tallies

if TYPE_CHECKING:
    from fastmle.study.checkpoints import Checkpoint

MAX_REPS = 10**13
MAX_KEPT_BYTES = 2**33


def simulate(
    truth: Any,
    n: Any = None,
    reps: Any = None,
    *,
    model: Any = None,
    rng: Any = None,
    targets: Any = None,
    intervals: Any = None,
    confidence_level: float = 0.95,
    estimators: Mapping[str, Any] | None = None,
    tests: Mapping[str, Any] | None = None,
    information: str = "observed",
    censoring: Any = None,
    keep: bool = False,
    workers: int | None = None,
    executor: Any = None,
    checkpoint: Any = None,
    progress: Any = None,
) -> Study:
    """Draws `reps` samples of size `n` from each truth, fits each, and summarises the fits.

    truth: a distribution, a list of them, a frozen SciPy distribution or `fm.generator(...)`.
    n: a sample size or a list of them; left out for a fixed design.
    model: the family fitted; by default the truth's own.
    rng: a seed, a NumPy Generator or None. `study.seed` repeats the run.
    targets: a list, or a mapping by label; by default every parameter.
    intervals: from "wald", "wald_link", "score", "lr", "bootstrap" and `fm.bootstrap(...)`.
    estimators: rivals by label: "bias_corrected", or (target, f) where f(x) gives an estimate or (estimate, low, high).
    tests: nulls by label, such as {"exponential": {"shape": 1}}.
    information: "observed", "expected" or "sandwich", for the standard errors.
    censoring: a time, or a distribution of independent censoring times.
    keep: whether to store every replicate's fit, for `study.replicates()`.
    workers: threads; by default, the cores that this process may use. With an executor, the tasks it runs at once.
    executor: a Dask `Client` or a `concurrent.futures.Executor` to run on. The results are the same to the bit.
    checkpoint: the path of a file that keeps the progress. The same call resumes from it, and more `reps` extend it.
    progress: None (a bar once a run is long, on a terminal or notebook), a bool, or f(done, total).
    """
    cells = read_cells(truth, n, model)
    reps = arguments.count("reps", reps, most=MAX_REPS)
    if keep:
        _check_kept_size(cells, reps)
    options = Options(
        targets,
        intervals,
        arguments.probability("confidence_level", confidence_level),
        _labelled("estimators", estimators),
        _labelled("tests", tests),
        arguments.choice("information", information, choices.INFORMATIONS),
        bool(keep),
    )
    workers = None if workers is None else arguments.workers(workers)
    if executor is not None and not hasattr(executor, "submit"):
        raise TypeError(f"executor must be a Dask Client or a concurrent.futures.Executor, not {executor!r}")
    stored = None if checkpoint is None else _open_checkpoint(checkpoint)
    seed = arguments.seed(stored.seed if stored and rng is None else rng)
    design = Design(cells, reps, seed, read_censoring(censoring, cells), options)
    ledger = Ledger(design)
    samplers.load_table_kernels()
    saving = stored.following(design, ledger) if stored else contextlib.nullcontext(lambda: None)
    with saving as save_if_due, reporter(progress, reps * len(cells)) as report:

        def on_progress(done: int) -> None:
            save_if_due()
            report(done)

        schedule.run(design, ledger, executor, workers, on_progress)
    tallies = [
        Tallies(
            indices,
            job.layout.rows,
            job.layout.test_rows,
            np.array([ledger.sums(at) for at in indices]),
            truths,
            errors,
        )
        for job, indices, truths, errors in design.groups
    ]
    return Study(design, tallies, ledger.kept)


def _open_checkpoint(path: Any) -> "Checkpoint":
    from fastmle.study.checkpoints import Checkpoint

    return Checkpoint(path)


def _labelled(name: str, given: Any) -> dict[str, Any]:
    if given is not None and not isinstance(given, Mapping):
        raise TypeError(f"{name} must be a dict by label, not {given!r}")
    return {str(label): each for label, each in (given or {}).items()}


def _check_kept_size(cells: list[Cell], reps: int) -> None:
    size = 8 * reps * sum((len(cell.model.fixed_point) + 2) ** 2 for cell in cells)
    if size > MAX_KEPT_BYTES:
        raise ValueError(
            f"keep=True would store {size / 2**30:,.0f} GiB, and the limit is {MAX_KEPT_BYTES // 2**30}; "
            "keep fewer replicates, or draw any one again with study.sample"
        )
