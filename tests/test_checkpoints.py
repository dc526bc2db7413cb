import contextlib
import shutil
import signal
import types
from pathlib import Path

import numpy as np
import pytest
from processes import copy_package, figures, run

import fastmle as fm
from fastmle.study.fingerprints import fingerprint

TRUTH = fm.exponential(rate=[1, 2])
REPS = 300_001  # several chunks and a part of one


def study(path=None, **changes):
    return fm.simulate(**{"truth": TRUTH, "n": 10, "reps": REPS, "rng": 3, "checkpoint": path} | changes)


def interrupt(path, after, **changes):
    def progress(done, total):
        if done > after:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        study(path, progress=progress, **changes)


def resume(path, **changes):
    """The study, and the replicates that were done at the first report."""
    reports = []
    return study(path, progress=lambda done, total: reports.append(done), **changes), reports[0]


@contextlib.contextmanager
def refused(path, reason):
    before = path.read_bytes()
    with pytest.raises(ValueError, match=reason):
        yield
    assert path.read_bytes() == before


@pytest.fixture
def path(tmp_path):
    return tmp_path / "checkpoint"


@pytest.mark.parametrize("keep", [False, True])
def test_an_interrupted_study_resumes_with_its_seed_and_extends(path, keep):
    interrupt(path, REPS // 2, keep=keep)
    for reps, least in ((REPS, REPS // 2), (REPS, 2 * REPS), (2 * REPS, REPS)):
        (resumed, first), whole = resume(path, rng=None, reps=reps, keep=keep), study(reps=reps, keep=keep)
        assert first >= least
        assert figures(resumed) == figures(whole)
        for cell in range(2 * keep):
            np.testing.assert_array_equal(resumed.replicates(cell).columns, whole.replicates(cell).columns)


def test_a_stored_checkpoint_of_version_1_is_extended(path):
    shutil.copy(Path(__file__).parent / "data" / "version1.checkpoint", path)
    call = {"truth": [fm.exponential(2), fm.poisson(3)], "reps": 20_000, "intervals": ["wald", "lr"]}
    call |= {"targets": ["rate", "1 / rate"], "tests": {"two": {"rate": 2}}}
    (resumed, first), whole = resume(path, rng=None, **call), study(rng=7, **call)
    assert first > 20_000
    for ours, fresh in zip(*(each.records() + each.test_records() for each in (resumed, whole)), strict=True):
        for key, value in fresh.items():
            assert ours[key] == (value if isinstance(value, str) else pytest.approx(value, rel=1e-6, nan_ok=True))


def test_fewer_replicates_are_right_or_refused(path):
    interrupt(path, 0, reps=10**9)
    assert figures(study(path)) == figures(study())
    with refused(path, "already holds 300,001 replicates"):
        study(path, reps=REPS - 1)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("rng", 4),
        ("truth", fm.exponential(rate=[1, 2.0000001])),
        ("n", 11),
        ("model", fm.exponential.with_prior(rate=fm.exponential(3))),
        ("targets", {"t": lambda rate: 2.5 / rate}),
        ("targets", {"t": fm.quantile(0.5)}),
        ("intervals", fm.bootstrap(59)),
        ("intervals", fm.bootstrap(39, rng=1)),
        ("confidence_level", 0.9),
        ("information", "expected"),
        ("censoring", 2.0),
        ("censoring", None),
        ("tests", {"null": {"rate": 2}}),
        ("keep", True),
    ],
)
def test_another_study_is_refused(path, name, value):
    first = {"reps": 20, "targets": {"t": lambda rate: 2 / rate}}
    first |= {"censoring": {"censoring": 3.0}, "tests": {"tests": {"null": {"rate": 1}}}}.get(name, {})
    first |= {"intervals": fm.bootstrap(39)} if name == "intervals" else {}
    study(path, **first)
    with refused(path, f"another study, which differs in: .*{name}"):
        study(path, **first | {name: value})


def test_another_density_is_refused(path):
    def family(factor):
        return fm.family(support=fm.positive, parameters={"rate": fm.positive})(
            lambda x, rate: np.log(rate * factor) - rate * factor * x
        )

    assert figures(study(path, truth=family(1)(1), reps=20)) == figures(study(path, truth=family(1)(1), reps=20))
    with refused(path, "model"):
        study(path, truth=family(2)(1), reps=20)


def test_another_rival_or_generator_is_refused(path, tmp_path):
    def rival(rare):
        return {"estimators": {"rival": ("rate", lambda x: rare if x[0] > 30 else x[0])}, "reps": 20}

    study(path, **rival(1.0))
    with refused(path, "differs in: estimators"):
        study(path, **rival(2.0))

    file, path = tmp_path / "scale", tmp_path / "other"
    truth = fm.generator(lambda rng, size: rng.exponential(float(file.read_text()), size), rate=1)
    file.write_text("1")
    study(path, truth=truth, model=fm.exponential, reps=20)
    file.write_text("2")
    with refused(path, "differs in: the data generated"):
        study(path, truth=truth, model=fm.exponential, reps=20)


def test_a_fingerprint_follows_what_a_function_reads():
    source = """
import functools, numpy as np
TABLE, LIMIT = np.array([1.0, 2.0]), {"a": 5}
class Noise:
    def __init__(self): self.size = 7
    def draw(self): return self.size + 8
@functools.cache
def inner(x, power=3): return x ** power if x else inner(x + 4)
noise, half = Noise(), functools.partial(np.multiply, 0.5)
def f(x): return [inner(each) + TABLE + LIMIT["a"] + noise.draw() + half(helpers.SHIFT) + np.sin(x) for each in x]
"""

    def of(text, shift=0):
        helpers = types.ModuleType("helpers")
        helpers.__file__, helpers.SHIFT = "helpers.py", shift
        exec(text, namespace := {"__name__": "__main__", "helpers": helpers})
        return fingerprint(namespace["f"])

    assert of(source) == of(f"\n\n# moved\n{source}\nunused = sin = 1")
    edits = {"2.0": "2.1", ": 5": ": 6", "7": "9", "8": "9", "=3": "=2", "+ 4": "- 4", "0.5": "0.6", "sin": "cos"}
    others = [of(source.replace(old, new)) for old, new in edits.items()]
    assert len({of(source), of(source, shift=1), *others}) == len(edits) + 2


def test_a_damaged_file_is_refused(path):
    study(path, reps=20)
    content = path.read_bytes()
    for damaged in (b"", b"my notes\n", content[:-1], content[:-40] + bytes([content[-40] ^ 1]) + content[-39:]):
        path.write_bytes(damaged)
        with refused(path, "damaged"):
            study(path, reps=20)


def test_a_path_that_cannot_be_written_fails_at_once(tmp_path):
    with pytest.raises(OSError, match="cannot write the checkpoint"):
        study(tmp_path / "missing" / "checkpoint", reps=10**12)


KILLED = """
import scipy.stats
from fastmle.study import checkpoints

checkpoints._SECONDS, checkpoints._MOST_TIME_WRITING = 0, np.inf
writes, fsync, reports = iter(range(int(sys.argv[1]), -1, -1)), os.fsync, []

def die_while_writing(file):
    if reports and not next(writes, 1):
        os.kill(os.getpid(), signal.SIGKILL)
    fsync(file)

os.fsync = die_while_writing
truths = [fm.exponential(1), fm.generator(lambda rng, size: rng.exponential(1, size), rate=1), scipy.stats.expon()]
call = dict(truth=truths, n=10, reps=500_000, model=fm.exponential, workers=1)
study = fm.simulate(**call, checkpoint="checkpoint", progress=lambda done, total: reports.append(done))
print(reports[0] > 100_000, bits(study) == bits(fm.simulate(**call, rng=study.seed)))
"""


def test_a_killed_study_resumes_also_in_a_later_release(tmp_path, path):
    copy_package(tmp_path)
    run(tmp_path, KILLED, 4, status=-signal.SIGKILL)
    assert list(tmp_path.glob(".checkpoint.*"))
    assert run(tmp_path, KILLED, -1).stdout == "True True\n"
    assert not list(tmp_path.glob(".checkpoint.*"))
    with (tmp_path / "fastmle" / "study" / "job.py").open("a") as file:
        file.write("# another release\n")
    assert run(tmp_path, KILLED, -1).stdout == "True True\n"


def test_a_full_disk_loses_nothing(tmp_path):
    script = """
    import resource
    call = dict(truth=fm.exponential(1), n=10, rng=1, keep=True)
    first = fm.simulate(**call, reps=100, checkpoint="checkpoint")
    before, whole = open("checkpoint", "rb").read(), fm.simulate(**call, reps=5000)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2 * len(before), limits[1]))
    try:
        fm.simulate(**call, reps=5000, checkpoint="checkpoint")
    except OSError as error:
        print("intact" in str(error), open("checkpoint", "rb").read() == before)
    resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    print(bits(fm.simulate(**call, reps=5000, checkpoint="checkpoint")) == bits(whole))
    """
    assert run(tmp_path, script).stdout == "True True\nTrue\n"
    assert not list(tmp_path.glob(".checkpoint.*"))
