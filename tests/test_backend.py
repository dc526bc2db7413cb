"""fastmle inside other programs. Each test has a process of its own."""

import signal

import pytest
from processes import copy_package, finish, run, start

COMPILING = "compiling kernels"

# The smallest use of the cache: one kernel, which calls a helper in another file.
HELPER = "from fastmle.kernels.jit import inline\n\n@inline\ndef answer():\n    return {}\n"
KERNEL = """\
from fastmle.kernels.jit import kernel
from fastmle.kernels.memory import as_floats
from fastmle.kernels.helper import answer

@kernel
def store(b, destination):
    as_floats(destination)[0] = answer()
"""
CALL = """
from fastmle.codegen import native

def call():
    out = np.zeros(1)
    native.entry(native.builtin("tiny.store"), False)(0, out.ctypes.data)
    return out[0]
"""
REPORT = CALL + 'print(call(), "numba" in sys.modules)'


@pytest.fixture
def install(tmp_path):
    copy_package(tmp_path)
    (tmp_path / "fastmle/kernels/helper.py").write_text(HELPER.format(42.0))
    (tmp_path / "fastmle/kernels/tiny.py").write_text(KERNEL)
    return tmp_path


def test_processes_race_on_an_empty_cache(install):
    racers = [start(install, REPORT, FASTMLE_CACHE_DIR=install / "cache") for _ in range(4)]
    results = [finish(each) for each in racers]
    assert [each.stdout.split()[0] for each in results] == ["42.0"] * 4
    assert any(COMPILING in each.stderr for each in results)
    assert len(list((install / "cache").iterdir())) == 1
    later = run(install, REPORT, FASTMLE_CACHE_DIR=install / "cache")
    assert (later.stdout, later.stderr) == ("42.0 False\n", "")


def test_the_cache_survives_a_kill_and_damage_and_sees_an_edit(install):
    cache = install / "cache"
    killed = CALL + "os.fsync = lambda file: os.kill(os.getpid(), signal.SIGKILL)\ncall()"
    assert COMPILING in run(install, killed, status=-signal.SIGKILL, FASTMLE_CACHE_DIR=cache).stderr
    assert run(install, REPORT, FASTMLE_CACHE_DIR=cache).stdout == "42.0 True\n"
    (entry,) = cache.glob("*.o")
    entry.write_bytes(entry.read_bytes()[:-9])
    assert run(install, REPORT, FASTMLE_CACHE_DIR=cache).stdout == "42.0 True\n"
    (install / "fastmle/kernels/helper.py").write_text(HELPER.format(7.5))
    assert run(install, REPORT, FASTMLE_CACHE_DIR=cache).stdout == "7.5 True\n"


def test_a_read_only_install_without_a_home(install):
    # Permissions do not bind root, so the hook refuses every write as well.
    prelude = """\
import os, sys

def refuse(event, arguments):
    if event == "os.mkdir" or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
        raise PermissionError(13, "Read-only file system")

sys.addaudithook(refuse)
import numpy as np
"""
    (home := install / "home").write_text("a file, so nothing can be made under it")
    before = set(install.rglob("*"))
    result = run(install, REPORT, prelude=prelude, HOME=home, XDG_CACHE_HOME=home, FASTMLE_CACHE_DIR="")
    assert result.stdout == "42.0 True\n"
    assert [each.name for each in set(install.rglob("*")) - before] == ["script_0.py"]


def test_a_fork_while_another_thread_loads_a_kernel(install):
    script = """
inside, read = threading.Event(), native._read
native._read = lambda path: (inside.set(), time.sleep(0.2), read(path))[-1]
threading.Thread(target=call).start()
inside.wait()
if not (child := os.fork()):
    signal.alarm(60)
    os._exit(int(call()))
print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
"""
    assert run(install, CALL + script, FASTMLE_CACHE_DIR=install / "cache").stdout == "42\n"


def test_a_later_study_compiles_nothing_and_loads_nothing_heavy(install):
    script = """
    print(bits(fm.simulate(fm.exponential(1), 10, 1000, rng=1)))
    print(sorted({"numba", "scipy", "pandas", "matplotlib", "dask", "cloudpickle"} & sys.modules.keys()))
    """
    first, later = run(install, script), run(install, script)
    assert (later.stdout.splitlines(), later.stderr) == ([first.stdout.split()[0], "[]"], "")


def test_threads_at_once_and_then_a_fork(tmp_path):
    script = """
    from concurrent.futures import ThreadPoolExecutor
    together = threading.Barrier(4)

    def work(seed, wait=lambda: None):
        wait()
        study = fm.simulate(fm.exponential(1), 10 + seed, 200_000, rng=seed, workers=2)
        return bits(study), fm.fit(fm.exponential, fm.exponential(1).sample((20_000, 30), seed)).se["rate"].tobytes()

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(work, range(4), [together.wait] * 4))
    print(results == [work(seed) for seed in range(4)], threading.active_count(), flush=True)
    if not (child := os.fork()):
        signal.alarm(60)
        os._exit(int(work(1) != results[1]))
    print(os.waitpid(child, 0)[1])
    """
    assert run(tmp_path, script).stdout == "True 1\n0\n"


def test_importing_changes_no_global_state(tmp_path):
    script = """
    import logging, multiprocessing, os, pickle, random, signal, sys, threading, warnings
    import numpy as np

    def state():
        return (
            dict(os.environ), os.getcwd(), list(sys.path), sys.getrecursionlimit(), sys.excepthook,
            list(warnings.filters), list(logging.root.handlers), logging.root.level, threading.active_count(),
            [signal.getsignal(each) for each in signal.valid_signals()], multiprocessing.get_start_method(True),
            np.geterr(), np.get_printoptions(), pickle.dumps(np.random.get_state()), random.getstate(),
            5e-324 * len(sys.argv),
        )

    before = state()
    import fastmle as fm
    print(state() == before)
    """
    assert run(tmp_path, script, prelude="").stdout == "True\n"


def test_fits_and_studies_pickle_with_the_users_code(tmp_path):
    write = """
    import pickle

    @fm.family(support=fm.positive, parameters={"rate": fm.positive})
    def mine(x, rate):
        return np.log(rate) - rate * x

    truth = fm.generator(lambda rng, size: rng.exponential(1, size), rate=1)
    study = fm.simulate(truth, 10, 50, model=mine, rng=1, keep=True, targets={"mean": lambda rate: 1 / rate})
    fits = [fm.fit(mine, study.sample(3)), study.replicates()]
    open("pickle", "wb").write(pickle.dumps((study, fits)))
    """
    read = """
    import pickle
    study, fits = pickle.load(open("pickle", "rb"))
    """
    report = "print(bits(study), study.sample(4), [each.delta(study.target('mean')) for each in fits], study, *fits)"
    assert run(tmp_path, write + report).stdout == run(tmp_path, read + report).stdout


@pytest.mark.parametrize(
    "call",
    ["n=10", "n=3_000_000", "n=100, intervals='bootstrap'", "n=1_000_000, intervals='bootstrap'"],
    ids=["plain", "large n", "bootstrap", "bootstrap at large n"],
)
def test_ctrl_c_stops_a_study(call, tmp_path):
    # Processor time, unlike the clock's, does not depend on what else the machine is doing.
    script = f"""
    call = dict(truth=fm.exponential(1), workers=1, {call})
    fm.simulate(**call | dict(n=min(call["n"], 3000)), reps=1)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    began = time.process_time()

    def press():
        global pressed
        while time.process_time() < began + 0.5:
            time.sleep(0.01)
        pressed = time.process_time()
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=press).start()
    try:
        fm.simulate(**call, reps=1e12)
    except KeyboardInterrupt:
        while threading.active_count() > 1 and time.process_time() < pressed + 1:
            time.sleep(0.01)
        print(time.process_time() - pressed, flush=True)
        os._exit(0)
    """
    assert float(run(tmp_path, script).stdout) < 1


def test_peak_memory_is_flat_in_reps(tmp_path):
    script = """
    import tracemalloc
    fm.simulate(fm.exponential(1), 2, 10)
    tracemalloc.start()
    for reps in (1e6, 4e7):
        tracemalloc.reset_peak()
        fm.simulate(fm.exponential(1), 2, reps, workers=1)
        print(tracemalloc.get_traced_memory()[1])
    """
    small, large = map(int, run(tmp_path, script).stdout.split())
    assert large < small + 2**19


def test_a_processor_newer_than_llvm_keeps_its_vector_instructions(monkeypatch):
    import llvmlite.binding as llvm

    from fastmle.codegen import native

    monkeypatch.setattr(llvm, "get_host_cpu_name", lambda: "generic")
    for name in ("NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES"):
        monkeypatch.delenv(name, raising=False)
    assert native._processor.__wrapped__() == ("generic", llvm.get_host_cpu_features().flatten())
    monkeypatch.setenv("NUMBA_CPU_NAME", "generic")
    assert native._processor.__wrapped__() == ("generic", "")
