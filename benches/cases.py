"""What is timed. A runner does `count` units of work: replicates, fits or processes."""

import subprocess
import sys
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

import fastmle as fm
from benches import arma_peers, own_family, peers, regression_peers, scipy_loops


class Case(NamedTuple):
    """fastmle should do at least `target` times as many units a second as the best of the `rivals`."""

    group: str
    name: str
    ours: Callable[[int], object]
    rivals: dict[str, Callable[[int], object]]
    target: float


def study(truth, n, **options):
    return lambda reps: fm.simulate(truth, n, reps, rng=1, progress=False, **options)


def repeated(call):
    def run(count):
        for _ in range(count):
            call()

    return run


@cache
def data(name, *shape):
    return fm.families[name](*scipy_loops.LAWS[name][0]).sample(shape, rng=1)


def six_studies():
    for name, values in peers.TRUTH.items():
        for n in (10, 50, 1000):
            rivals = {label: partial(peer, name, n) for label, peer in peers.PEERS.items()}
            yield Case("studies", f"{name} n={n}", study(fm.families[name](**values), n), rivals, 3)


def families():
    for name, (values, *_, generic) in scipy_loops.LAWS.items():
        rivals = {"scipy": partial(scipy_loops.fit_loop, name, 50)}
        yield Case("families", f"{name} n=50", study(fm.families[name](*values), 50), rivals, 1000 if generic else 50)


def models():
    for truth, loop in own_family.PAIRS.items():
        for n in (10, 50, 1000):
            rivals = {"numba": partial(own_family.on_every_core, loop, n)}
            yield Case("models", f"own {truth.family.name} n={n}", study(truth, n), rivals, 2)
    for n, p, peer, target in (
        (200, 5, regression_peers.batched_newton, 2),
        (1000, 200, regression_peers.blas_newton, 1),
    ):
        ours = partial(regression_peers.fastmle_study, n, p)
        yield Case("models", f"logistic n={n} p={p}", ours, {"numpy": partial(peer, n, p)}, target)
    rivals = {"statsmodels": partial(arma_peers.statsmodels_loop, 100)}
    yield Case("models", "arma(1, 1) n=100", partial(arma_peers.fastmle_study, 100), rivals, 1000)


def fits():
    sizes = [("weibull", 50, 50), ("cauchy", 50, 50), ("normal", 50, 0.5), ("exponential", 50, 0.5), ("gamma", 50, 0.5)]
    for name, n, target in [*sizes, ("weibull", 10**7, 100)]:
        ours = repeated(lambda name=name, n=n: fm.fit(name, data(name, n)).se)
        rivals = {"scipy": repeated(lambda name=name, n=n: scipy_loops.fit_one(name, data(name, n)))}
        yield Case("fits", f"one {name} n={n}", ours, rivals, target)
    for name in ("normal", "gamma", "weibull", "cauchy"):
        ours = repeated(lambda name=name: fm.fit(name, data(name, 100_000, 50)))
        same = partial(study(fm.families[name](*scipy_loops.LAWS[name][0]), 50), 100_000)
        yield Case("fits", f"100,000 {name} n=50", ours, {"its study": repeated(same)}, 1)


def inference():
    truth = fm.weibull(1.7, 2)
    wald, lr = study(truth, 50), study(truth, 50, intervals=["lr"])
    yield Case("inference", "weibull lr n=50", lr, {"wald": wald}, 1 / 6)
    yield Case("inference", "weibull lr n=50", lr, {"scipy": partial(scipy_loops.weibull_profile_loop, 50)}, 1000)
    for name in ("weibull", "gamma"):
        truth = fm.families[name](*scipy_loops.LAWS[name][0])
        ours = repeated(partial(study(truth, 50, intervals=["bootstrap"]), 2000))
        plain = repeated(partial(study(truth, 50), 2_000_000))
        yield Case("inference", f"{name} bootstrap 2,000 x 999", ours, {"plain": plain}, 0.7)


def scaling():
    for name, values in peers.TRUTH.items():
        family, (varied, value) = fm.families[name], next(iter(values.items()))
        grid = family(**values | {varied: value * np.linspace(0.5, 1.5, 1000)})
        rivals = {"one cell": repeated(partial(study(family(**values), 50), 10**6))}
        yield Case("scaling", f"{name} 1,000 cells x 1,000", repeated(partial(study(grid, 50), 1000)), rivals, 1 / 3)
    for truth in (fm.normal(1, 2), fm.weibull(1.7, 2)):
        rivals = {"one thread": study(truth, 50, workers=1)}
        yield Case("scaling", f"{truth.family.name} two threads", study(truth, 50, workers=2), rivals, 1.8)

    def sized(cells=10, n=100, reps=20_000):
        return partial(study(fm.weibull(np.linspace(1, 2, cells), 2), n), reps)

    for name, size in (("cells", 100), ("n", 1000), ("reps", 200_000)):
        yield Case(
            "scaling", f"ten times the {name}", repeated(sized(**{name: size})), {"once": repeated(sized())}, 1 / 11
        )

    def process(code):
        return repeated(partial(subprocess.run, [sys.executable, "-c", code], check=True, capture_output=True))

    first = process("import fastmle as fm; print(fm.simulate(fm.gamma(2.5, 1.5), 30, 1e5))")
    yield Case(
        "scaling", "a warm process's first study", first, {"import scipy.stats": process("import scipy.stats")}, 1 / 1.5
    )


def all_cases():
    return [case for group in (six_studies, families, models, fits, inference, scaling) for case in group()]
