"""The generator against its published vectors, and the independence of neighbouring streams."""

import numpy as np
import pytest
from harness import from_lines, on_boundary, run
from scipy import stats

import fastmle as fm
from fastmle.kernels.layout import LANES

IMPORTS = """from fastmle.kernels.lanes import from_bits, lane_numbers, to_bits
from fastmle.kernels.streams import load_state, next_word, seed_streams, splitmix, to_uniform
"""
WORDS = from_lines(
    [
        "if argument:",
        "    seed_streams(b)",
        "state = load_state(b)",
        "for row in range(b.rows):",
        "    word, state = next_word(state)",
        "    b.x[row] = from_bits(word)",
    ],
    IMPORTS,
)


def words(rows, state=(0, 0, 0, 0), split=False, seeded=False, **fields):
    out, streams = on_boundary(np.zeros(rows * LANES, np.uint64)), on_boundary(np.repeat(np.uint64(state), LANES))
    run(WORDS, split, int(seeded), x=out, rows=rows, streams=streams, **fields)
    return out.reshape(rows, LANES), streams.reshape(4, LANES)


def test_xoshiro256_plus_plus_known_answers():
    # The reference implementation's first outputs from the state 1, 2, 3, 4, as the rand_xoshiro crate lists them.
    published = [41943041, 58720359, 3588806011781223, 3591011842654386, 9228616714210784205, 9973669472204895162]
    published += [14011001112246962877, 12406186145184390807, 15849039046786891736, 10450023813501588000]
    assert words(10, (1, 2, 3, 4))[0].T.tolist() == [published] * LANES


def test_splitmix64_known_answers():
    # Lane i takes output i of each key word. The vectors are Rosetta Code's, and the usual one for the seed 0.
    states = words(1, seeded=True, key0=1234567, key1=0)[1]
    published = [6457827717110365317, 3203168211198807973, 9817491932198370423, 4593380528125082431]
    assert states[0, :5].tolist() == [*published, 16408922859458223821]
    assert states[1, :3].tolist() == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]


@pytest.mark.parametrize("split", [False, True])
def test_no_two_lanes_of_a_cell_share_a_stream(split):
    step, key = 1 if split else LANES, {"key0": 1, "key1": 2, "key2": 3, "key3": 4}
    states = [words(1, split=split, seeded=True, first=2**40, done=step * at, **key)[1] for at in range(50)]
    assert len(np.unique(states)) == np.size(states)


def test_uniforms_stay_off_both_ends():
    out = on_boundary(np.array([0, 2**64 - 1], np.uint64))
    run(from_lines(["b.x[0] = to_uniform(to_bits(b.x[0]))"], IMPORTS), x=out)
    assert out.view(float)[:2].tolist() == [2.0**-53, 1 - 2.0**-53]


def assert_neighbours_independent(u):
    """Rows of uniforms: no correlation at several lags in either direction, and pairs fill the square evenly."""
    z = (u - 0.5) * np.sqrt(12)
    for down, across in [(1, 0), (2, 0), (16, 0), (0, 1), (0, 16), (1, 1)]:
        products = z[down:, across:] * z[: len(z) - down, : z.shape[1] - across]
        assert abs(products.mean()) < 4 / np.sqrt(products.size)
    cells = (16 * u[0::2]).astype(int) * 16 + (16 * u[1::2]).astype(int)
    assert stats.chisquare(np.bincount(cells.ravel(), minlength=256)).pvalue > 1e-4


def test_neighbouring_seeds_are_independent():
    assert_neighbours_independent(np.array([fm.uniform(1).sample(500, rng=seed) for seed in range(400)]))


@pytest.mark.parametrize("n", [100, 2049])
def test_neighbouring_replicates_are_independent(n):
    study = fm.simulate(fm.uniform(1), n, 400, rng=3)
    assert_neighbours_independent(np.array([study.sample(each) for each in range(400)]))


def test_neighbouring_cells_are_independent():
    study = fm.simulate(fm.uniform(1 + np.arange(200) * 2.0**-52), 500, 2, rng=3)
    assert_neighbours_independent(np.array([study.sample(0, cell) for cell in range(200)]))
