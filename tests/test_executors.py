import pickle
from concurrent.futures import Executor, Future, ThreadPoolExecutor

import numpy as np
import pytest
from processes import copy_package, figures, run

import fastmle as fm
from fastmle.study import parcels

# All of the user's code lies under the guard, so a worker cannot find it by importing the script.
SCRIPT = """
if __name__ == "__main__":
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    @fm.family(support=fm.positive, parameters={"rate": fm.positive})
    def mine(x, rate):
        return np.log(rate) - rate * x

    shrink = 0.9
    call = dict(
        truth=[*mine(rate=[1, 2]), fm.generator(lambda rng, size: rng.exponential(1, size), rate=1)],
        model=mine, n=10, reps=200_001, rng=5, keep=True, targets={"rate": "rate", "mean": lambda rate: 1 / rate},
        estimators={"shrunk": ("rate", lambda x: shrink / x.mean())},
    )
    local = fm.simulate(**call)
    if sys.argv[1] == "dask":
        from distributed import Client, LocalCluster
        cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0")
        executor = Client(cluster)
        victim = next(iter(executor.run(os.getpid).values()))
    else:
        executor = ProcessPoolExecutor(2, multiprocessing.get_context("spawn"))
        victim = executor.submit(os.getpid).result()
    with executor:
        remote = fm.simulate(**call, executor=executor)
        print(bits(remote) == bits(local), np.array_equal(remote.replicates(2).columns, local.replicates(2).columns))
        print("unharmed", file=sys.stderr, flush=True)
        victims = [victim]
        call |= dict(estimators=None, keep=False, reps=2_000_000)
        kill = lambda done, total: victims and os.kill(victims.pop(), signal.SIGKILL)
        print(bits(fm.simulate(**call, executor=executor, progress=kill)) == bits(fm.simulate(**call)), victims)
    if sys.argv[1] == "dask":
        cluster.close()
"""


@pytest.mark.parametrize("kind", ["dask", "processes"])
def test_workers_give_the_same_bits_even_if_one_is_killed(kind, tmp_path):
    copy_package(tmp_path)
    result = run(tmp_path, SCRIPT, kind)
    assert result.stdout == "True True\nTrue []\n"
    before, after = result.stderr.split("unharmed")
    assert "the executor broke" not in before
    assert ("the executor broke" in after) == (kind == "processes")


class Deferred(Executor):
    """Runs a task when its result is asked for, and keeps count."""

    def __init__(self, forgetful=False):
        self.forgetful, self.futures, self.sizes, self.most_waiting = forgetful, [], [], 0

    def submit(self, function, *arguments):
        sent, future = pickle.dumps((function, arguments)), Future()

        def result():
            if self.forgetful:
                parcels._held.clear()
            function, arguments = pickle.loads(sent)
            future.set_result(function(*arguments))
            return Future.result(future)

        future.result = result
        self.futures.append(future)
        self.sizes.append(len(sent))
        self.most_waiting = max(self.most_waiting, sum(not each.done() for each in self.futures))
        return future


def test_tasks_in_flight_are_bounded_and_cancelled_by_an_interrupt():
    executor = Deferred()

    def progress(done, total):
        if len(executor.futures) > 16:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fm.simulate(fm.exponential(1), 10, 1e10, executor=executor, workers=5, progress=progress)
    assert executor.most_waiting == 15
    assert all(each.done() for each in executor.futures)


@pytest.mark.parametrize("forgetful", [False, True])
def test_a_large_part_is_sent_again_only_if_a_worker_lacks_it(forgetful):
    pool = np.random.default_rng(1).exponential(1, 100_000)
    call = {"truth": fm.generator(lambda rng, size: rng.choice(pool, size), rate=1), "n": 10, "reps": 400_000, "rng": 1}
    executor = Deferred(forgetful)
    study = fm.simulate(**call, model=fm.exponential, executor=executor, workers=2)
    assert figures(study) == figures(fm.simulate(**call, model=fm.exponential))
    large = sum(size > pool.nbytes for size in executor.sizes)
    assert len(executor.sizes) >= 6
    assert large == (len(executor.sizes) // 2 + 1 if forgetful else 2)


def test_many_cells_and_a_checkpoint_on_an_executor(tmp_path):
    call = {"truth": fm.exponential(rate=np.arange(1, 101)), "n": [5, 6], "reps": 50, "rng": 1}
    with ThreadPoolExecutor(3) as executor:
        study = fm.simulate(**call, executor=executor, checkpoint=tmp_path / "checkpoint")
    idle = Deferred()
    assert figures(fm.simulate(**call, executor=idle, checkpoint=tmp_path / "checkpoint")) == figures(study)
    assert figures(study) == figures(fm.simulate(**call, workers=1))
    assert not idle.futures


def test_a_workers_error_reaches_the_caller():
    def late_failure(rng, size):
        return rng.exponential(1, size) * (1 if rng.bit_generator.seed_seq.entropy[1] < 9 else -1)

    with ThreadPoolExecutor(2) as executor, pytest.raises(ValueError, match="outside the support"):
        fm.simulate(fm.generator(late_failure, rate=1), 10, 1e6, model=fm.exponential, executor=executor)


def test_a_worker_with_another_version_is_refused(monkeypatch):
    monkeypatch.setattr("fastmle.study.remote.build", lambda: "0.0.1")
    with pytest.raises(RuntimeError, match="install one version"):
        fm.simulate(fm.exponential(1), 10, 10, executor=Deferred())


def test_what_is_not_an_executor_is_refused():
    with pytest.raises(TypeError, match="executor must be"):
        fm.simulate(fm.exponential(1), 10, 10, executor=4)
