"""Random operators: their distributions, and what a seed fixes."""

import math

import numpy as np
import pytest

import sprat
from onnx_cases.case import parse

COUNT = 40_000


def load(text, **options):
    return sprat.load(parse(text).SerializeToString(), **options)


def assert_distributed(samples, cumulative):
    """Kolmogorov and Smirnov's test, and that neighbours are unrelated."""
    samples = samples.astype(np.float64).ravel()
    expected = np.array([cumulative(x) for x in np.sort(samples)])
    assert abs(expected - np.linspace(0, 1, samples.size)).max() < 2.8 / math.sqrt(samples.size)
    assert abs(np.corrcoef(samples[1:], samples[:-1])[0, 1]) < 5 / math.sqrt(samples.size)


@pytest.mark.parametrize(("number", "dtype"), [(1, np.float32), (11, np.float64), (10, np.float16)])
def test_uniform_and_normal(number, dtype):
    model = load(
        f"""() => (u, n, like_u, like_n) {{
          u = RandomUniform<shape=[{COUNT}], low=-1.0, high=3.0, dtype={number}>()
          n = RandomNormal<shape=[{COUNT}], mean=2.0, scale=3.0, dtype={number}>()
          like_u = RandomUniformLike(u)  like_n = RandomNormalLike(u) }}""",
        seed=1,
    )
    u, n, like_u, like_n = outputs = model.run({})
    assert [(y.dtype, y.shape) for y in outputs] == [(dtype, (COUNT,))] * 4
    assert_distributed(u, lambda x: (x + 1) / 4)
    assert_distributed(like_u, lambda x: x)
    assert_distributed(n, lambda x: (1 + math.erf((x - 2) / 3 / math.sqrt(2))) / 2)
    assert_distributed(like_n, lambda x: (1 + math.erf(x / math.sqrt(2))) / 2)


def test_bernoulli():
    chances = np.float32([0, 0.1, 0.5, 1])
    model = load("(float[n,4] p) => (y) { y = Bernoulli<dtype=9>(p) }", seed=2)
    (y,) = model.run({"p": np.tile(chances, (COUNT, 1))})
    assert y.dtype == bool
    assert (abs(y.mean(0) - chances) <= 5 * np.sqrt(chances * (1 - chances) / COUNT)).all()


def test_multinomial():
    chances = np.array([[0.2, 0, 0.8], [0, 0.5, 0.5], [1, 0, 0]])
    model = load(f"(float[3,3] x) => (y) {{ y = Multinomial<sample_size={COUNT}>(x) }}", seed=3)
    with np.errstate(divide="ignore"):
        (y,) = model.run({"x": np.log(chances) + 200})
    assert y.dtype == np.int32
    shares = np.array([np.bincount(row, minlength=3) for row in y]) / COUNT
    assert (abs(shares - chances) <= 5 * np.sqrt(chances * (1 - chances) / COUNT)).all()


def test_dropout_in_training():
    text = """(float[n] x) => (y, kept) <float r = {0.75}, bool on = {1}> {
      y, kept = Dropout(x, r, on) }"""
    y, kept = load(text, seed=4).run({"x": np.ones(COUNT, np.float32)})
    np.testing.assert_array_equal(y, 4 * kept)
    assert abs(kept.mean() - 0.25) < 5 * math.sqrt(0.25 * 0.75 / COUNT)


DRAWS = """() => (a, b, looped) <int64 two = {2}> {
  a = RandomNormal<shape=[8]>()  b = RandomNormal<shape=[8]>()
  looped = Loop(two, "") <body = g (int64 i, bool c) => (c, d) {
    d = RandomNormal<shape=[8]>() }> }"""


def two_runs(model):
    return np.array([np.vstack(list(model.run({}))) for _ in range(2)])


def test_each_node_iteration_run_and_load_draws_anew():
    rows = np.concatenate([two_runs(load(DRAWS)), two_runs(load(DRAWS))]).reshape(-1, 8)
    assert len(np.unique(rows, axis=0)) == len(rows) == 16


def test_a_seed_repeats_the_runs_on_any_back_end():
    first = two_runs(load(DRAWS, seed=5, threads=1))
    assert len(np.unique(first.reshape(-1, 8), axis=0)) == 8
    for options in ({"threads": 2}, {"backends": ["reference"]}, {"backends": ["vulkan", "cpu"]}):
        np.testing.assert_array_equal(two_runs(load(DRAWS, seed=5, **options)), first)
    assert (two_runs(load(DRAWS, seed=6)) != first).all()


def test_the_seed_attribute_wins_and_starts_as_numpy_does():
    text = "() => (y) { y = RandomUniform<shape=[8], seed=7.0, dtype=11>() }"
    first = two_runs(load(text))
    np.testing.assert_array_equal(first[0, 0], np.random.RandomState(7).random_sample(8))
    assert (first[0] != first[1]).all()
    np.testing.assert_array_equal(two_runs(load(text, seed=1)), first)


def test_a_binary_keeps_its_seed_or_takes_another():
    seeded, unseeded = load(DRAWS, seed=5).to_bytes(), load(DRAWS).to_bytes()
    np.testing.assert_array_equal(two_runs(sprat.load(seeded)), two_runs(load(DRAWS, seed=5)))
    for binary in (seeded, unseeded):
        other = two_runs(sprat.load(binary, seed=6))
        np.testing.assert_array_equal(other, two_runs(load(DRAWS, seed=6)))
    assert (two_runs(sprat.load(unseeded)) != two_runs(sprat.load(unseeded))).all()


@pytest.mark.parametrize("seed", [-1, 2**63, 0.5, "one"])
def test_a_bad_seed_is_refused(seed):
    with pytest.raises(sprat.Error, match="seed is"):
        load(DRAWS, seed=seed)
