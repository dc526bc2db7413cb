"""The cost of running a study on an executor: `python -m benches.executors [--seconds 60]`."""

import argparse
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from distributed import Client, LocalCluster

import fastmle as fm
from fastmle.models import arguments


def timed(reps: int, **where: Any) -> tuple[float, str]:
    start = time.perf_counter()
    study = fm.simulate(fm.weibull(shape=1.5, scale=2), 50, reps, rng=1, progress=False, **where)
    return time.perf_counter() - start, repr(study.records())


def overheads(seconds: float, workers: int) -> dict[str, float]:
    """The time of one study, of about this length, in each place. Starting the workers is not counted."""
    trial = 2_000_000
    timed(1000)
    reps = round(trial * seconds / timed(trial, workers=workers)[0])
    results = {"threads": timed(reps, workers=workers)}
    with (
        LocalCluster(n_workers=workers, threads_per_worker=1, dashboard_address="127.0.0.1:0") as cluster,
        Client(cluster) as client,
    ):
        timed(trial, executor=client)
        results["Dask"] = timed(reps, executor=client)
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        timed(trial, executor=pool)
        results["process pool"] = timed(reps, executor=pool)
    if len({figures for _, figures in results.values()}) > 1:
        raise AssertionError("the executors' results differ")
    return {name: taken for name, (taken, _) in results.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--workers", type=int, default=arguments.workers(None))
    options = parser.parse_args()
    times = overheads(options.seconds, options.workers)
    for name, taken in times.items():
        print(f"{name:<13}{taken:7.1f} s {taken / times['threads'] - 1:+7.1%}")


if __name__ == "__main__":
    main()
