import hashlib
import json
import pickle
import tracemalloc
import zlib
from pathlib import Path

import numpy as np
import pytest
from processes import figures

import fastmle as fm

VERSION_1 = Path(__file__).parent / "data" / "version1.study"


def parts(path):
    """By docs/format.md, without the package's reader."""
    title, text, rest = path.read_bytes().split(b"\n", 2)
    return title, json.loads(text, parse_constant=pytest.fail), rest[:-32]


def forge(path, title, document, data):
    text = document if isinstance(document, bytes) else json.dumps(document).encode()
    content = b"\n".join([title, text, data])
    path.write_bytes(content + hashlib.sha256(content).digest())
    return path


def reloaded(study, folder):
    study.save(folder / "saved")
    return fm.load(folder / "saved")


def assert_same_replicates(study, loaded, cell):
    np.testing.assert_array_equal(loaded.sample(7, cell), study.sample(7, cell))
    ours, theirs = loaded.replicates(cell), study.replicates(cell)
    for name in ("status", "cov", "loglik", "iterations", "estimate", "se"):
        np.testing.assert_equal(getattr(ours, name), getattr(theirs, name))


def test_a_loaded_study_is_the_study(tmp_path):
    targets = {"r": "rate", "mean": "1 / rate", "median": fm.quantile(0.5), "f": lambda rate: rate**2}
    study = fm.simulate(
        fm.exponential(rate=[1, 3]), [5, 12], 300, rng=4, targets=targets, tests={"one": {"rate": 1}}, keep=True
    )
    loaded = reloaded(study, tmp_path)
    assert (figures(loaded), repr(loaded), loaded.headings) == (figures(study), repr(study), study.headings)
    assert_same_replicates(study, loaded, 3)
    np.testing.assert_equal(loaded.regenerate(1, 20).estimate, study.regenerate(1, 20).estimate)
    assert [study.target(label) for label in targets] == list(targets.values())
    assert [loaded.target(label) for label in ("r", "mean", "median")] == list(targets.values())[:3]
    with pytest.raises(ValueError, match="was a function"):
        loaded.target("f")
    with pytest.raises(ValueError, match="did you mean 'median'"):
        loaded.target("medain")
    loaded.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "saved").read_bytes()
    assert figures(pickle.loads(pickle.dumps(loaded))) == figures(study)


@pytest.mark.parametrize(
    ("truth", "options"),
    [
        (lambda: fm.exponential(2), lambda: {"n": 9, "censoring": fm.exponential(1)}),
        (lambda: fm.exponential(2), lambda: {"n": 9, "model": fm.exponential.with_prior(rate=fm.exponential(3))}),
        (lambda: fm.binomial(trials=[3, 4], p=0.4), lambda: {"n": 9}),
        (lambda: fm.linear_regression(np.vander(np.arange(8.0), 2))(beta=[1, 2], sigma=1), dict),
        (lambda: fm.linear_regression(fm.gaussian_design(2, [[2, 1], [1, 2]]))(beta=[1, 2], sigma=1), lambda: {"n": 8}),
    ],
    ids=["censored", "prior", "fixed", "design", "random design"],
)
def test_built_in_families_are_made_again(truth, options, tmp_path):
    study = fm.simulate(truth(), reps=40, rng=1, keep=True, **options())
    loaded = reloaded(study, tmp_path)
    assert figures(loaded) == figures(study)
    assert_same_replicates(study, loaded, len(study.headings) - 1)


def test_code_is_not_stored(tmp_path):
    @fm.family(support=fm.positive, parameters={"rate": fm.positive})
    def exponential(x, rate):
        return np.log(rate) - rate * x

    generator = fm.generator(lambda rng, size: rng.exponential(1, size), rate=1)
    for truth, model in ((generator, fm.exponential), (exponential(1), None)):
        study = fm.simulate(truth, 6, 50, model=model, rng=2, keep=True)
        loaded = reloaded(study, tmp_path)
        assert (figures(loaded), repr(loaded)) == (figures(study), repr(study))
        for call in (loaded.sample, loaded.replicates):
            with pytest.raises(ValueError, match=r"a file does not hold.*rng=2"):
                call(0)


def test_version_1_draws_every_built_in_family_again():
    study = fm.load(VERSION_1.with_name("version1_every_family.study"))
    means = {(each["cell"], each["target"]): each["mean"] for each in study.records()}
    assert fm.families.keys() <= set(study.truth_names)
    for cell, name in enumerate(study.truth_names):
        samples = [study.sample(replicate, cell) for replicate in range(study.reps)]  # raises if the draws differ
        if name == "poisson":
            assert np.mean(samples) == pytest.approx(means[cell, "rate"])


def test_version_1_is_still_read():
    study = fm.load(VERSION_1)
    first = study.records()[0]
    assert (study.seed, first["n"], first["target"], first["reps"], first["ok"]) == (1, 5, "rate", 32, 32)
    assert "exponential fits" in repr(study)
    assert [each["method"] for each in study.test_records()[:3]] == ["wald", "score", "lr"]
    rates = np.array([1 / study.sample(replicate).mean() for replicate in range(32)])
    kept = study.replicates()
    assert first["mean"] == pytest.approx(rates.mean())
    np.testing.assert_allclose(kept.estimate["rate"], rates)
    np.testing.assert_allclose(kept.cov[:, 0, 0], rates**2 / 5, rtol=1e-5)
    np.testing.assert_allclose(kept.delta(["rate", "1 / rate"]).cov[:, 0, 1], -1 / 5, rtol=1e-5)
    np.testing.assert_allclose(kept.loglik, 5 * (np.log(rates) - 1))


def test_kept_rows_are_found_by_name(tmp_path):
    title, document, data = parts(VERSION_1)
    rows = document["fitted"][0]["kept_rows"]
    rows[1], rows[2] = rows[2], rows[1]
    swapped = fm.load(forge(tmp_path / "file", title, document, data))
    np.testing.assert_equal(swapped.replicates().se, fm.load(VERSION_1).replicates().estimate)


def test_other_draws_are_not_passed_off_as_the_studys(tmp_path):
    title, document, data = parts(VERSION_1)
    first = fm.load(VERSION_1).document["cells"][0]["check_values"]
    changed = forge(tmp_path / "values", title, document, data.replace(first.tobytes(), (2 * first).tobytes()))
    reseeded = forge(tmp_path / "seed", title, document | {"seed": 2}, data)
    for path in (changed, reseeded):
        with pytest.raises(ValueError, match="draws other samples"):
            fm.load(path).sample(0, cell=1)


def test_any_damage_is_found(tmp_path):
    content, path = VERSION_1.read_bytes(), tmp_path / "file"
    for at in [*range(0, len(content), 97), len(content) - 1]:
        for damaged in (content[:at], content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(ValueError, match="damaged"):
                fm.load(path)


def test_other_files_are_refused(tmp_path):
    _, document, data = parts(VERSION_1)
    with pytest.raises(ValueError, match="format version 2"):
        fm.load(forge(tmp_path / "file", b"fastmle study 2", document, data))
    for content in (pickle.dumps(fm.load(VERSION_1)), zlib.compress(bytes(10**7))):
        (tmp_path / "file").write_bytes(content)
        with pytest.raises(ValueError, match="not a fastmle study"):
            fm.load(tmp_path / "file")
    with pytest.raises(ValueError, match="not a regular file"):
        fm.load(VERSION_1).save(tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        b'{"$shape": [10000000000]}',
        b'{"$shape": [-1]}',
        b'{"$shape": [900, 900, 900]}',
        b"[" * 100000,
        b"[" + b",".join([b'{"$shape": [1000]}'] * 5000) + b"]",
    ],
    ids=["long", "negative", "deep", "nested", "repeated"],
)
def test_a_small_file_cannot_claim_much_memory(text, tmp_path):
    path, load = forge(tmp_path / "file", b"fastmle study 1", text, bytes(8000)), fm.load
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="damaged"):
            load(path)
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(min(1, len(value))):
            yield from places(value[key], (*path, key))


def test_a_malformed_document_gives_a_study_or_a_value_error(tmp_path):
    title, original, data = parts(VERSION_1)
    for *parents, last in list(places(original))[1:]:
        for wrong in (None, -1, 1e300, "x", [], {}, [[1]]) if last != "$shape" and "$shape" not in parents else ():
            document = holder = json.loads(json.dumps(original))
            for key in parents:
                holder = holder[key]
            holder[last] = wrong
            try:
                study = fm.load(forge(tmp_path / "file", title, document, data))
                assert repr(study) and study.records()
                assert study.replicates().shape == (32,)
            except ValueError:
                pass


def test_a_file_names_no_function_but_the_families(tmp_path):
    title, document, data = parts(VERSION_1)
    document["models"][0] = {"name": "load", "arguments": [str(VERSION_1)]}
    with pytest.raises(ValueError, match="the family 'load'"):
        fm.load(forge(tmp_path / "file", title, document, data)).sample(0)


def test_labels_are_kept_and_do_no_harm(tmp_path):
    label = "\x1b[2J<script>\ud800\u202e{0}$shape"
    study = fm.simulate(fm.exponential(1), 5, 20, rng=1, targets={label: "rate", "$shape": "2 * rate"})
    loaded = reloaded(study, tmp_path)
    assert figures(loaded) == figures(study)
    title, document, data = parts(tmp_path / "saved")
    document["description"] = document["cells"][0]["truth_name"] = label
    document["records"]["estimator"][0] = document["records"]["method"][1] = label
    for table in ("headings", "records"):
        document[table] = {name.replace("true_rate", f"true_{label}"): each for name, each in document[table].items()}
    hostile = fm.load(forge(tmp_path / "file", title, document, data))
    assert "<script>" in repr(hostile) and repr(hostile).replace("\n", "").isprintable()
    assert "<script>" not in hostile._repr_html_()
    document["records"]["target"][0] = "x" * 10_001
    with pytest.raises(ValueError, match="at most 10,000 characters"):
        fm.load(forge(tmp_path / "file", title, document, data))
