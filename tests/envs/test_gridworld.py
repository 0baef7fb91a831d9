import tracemalloc

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import apprentice_envs


def make(**options):
    return gym.make("apprentice/Gridworld-v0", **options).unwrapped


@settings(deadline=None, derandomize=True, max_examples=60)
@given(st.integers(1, 7), st.integers(1, 8), st.sampled_from([0, 0.3, 1]), st.integers(0, 99))
def test_arrays_match_a_cell_by_cell_construction(size, region_size, noise, seed):
    env = make(size=size, region_size=region_size, noise=noise, seed=seed)
    expected = np.zeros((size * size, 4, size * size))
    for state, (row, column) in enumerate(np.ndindex(env.grid_shape)):
        for move, (down, right) in enumerate(env.moves):
            inside = 0 <= row + down < size and 0 <= column + right < size
            after = state + inside * (down * size + right)
            expected[state, :, after] += noise / 4
            expected[state, move, after] += 1 - noise
        region = env.feature_names.index(f"region_{row // region_size}_{column // region_size}")
        assert np.array_equal(
            env.features[[state]].toarray()[0], np.eye(env.features.shape[1])[region]
        )
        assert env.reward_matrix[state] == env.true_weights[region]
    table = env.transition_matrix
    np.testing.assert_allclose(table.toarray().reshape(expected.shape), expected)
    assert table.nnz == np.count_nonzero(expected)
    assert (table.dtype, table.indices.dtype, table.indptr.dtype) == ("float64", "int32", "int32")
    assert env.features.sum(axis=0).min() >= 1
    assert env.true_weights.min() >= 0
    assert env.true_weights.sum() == pytest.approx(1)
    np.testing.assert_allclose(env.initial_state_dist, 1 / size**2)


def test_default_is_abbeel_and_ngs_grid():
    env = make()
    assert env.grid_shape == (128, 128)
    assert env.features.sum(axis=0).tolist() == [256] * 64


def test_weights_are_seeded_sparse_and_uniform():
    first, again, other = (make(size=100, region_size=1, seed=s).true_weights for s in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    assert np.mean(first > 0) == pytest.approx(0.1, abs=0.01)
    quartiles = np.quantile(first[first > 0] / first.max(), [0.25, 0.5, 0.75])
    np.testing.assert_allclose(quartiles, [0.25, 0.5, 0.75], atol=0.05)


def test_real_steps_follow_the_arrays():
    env = make(size=2, region_size=1)
    env.reset(seed=0)
    counts = np.zeros((16, 4))
    for action in np.random.default_rng(0).integers(4, size=16_000):
        state, _ = env.reset()
        after, reward, *_ = env.step(action)
        counts[4 * state + action, after] += 1
        assert reward == env.reward_matrix[state]
    np.testing.assert_allclose(counts / 1000, env.transition_matrix.toarray(), atol=0.1)
    frequencies = counts / counts.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(frequencies, env.transition_matrix.toarray(), atol=0.05)


def test_building_takes_little_more_memory_than_the_arrays():
    make(size=1)  # Imports are not part of the count.
    tracemalloc.start()
    try:
        env = make(size=500)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1.1 * 240 * env.observation_space.n


def test_expert_is_optimal():
    env = make(size=9, region_size=2, seed=3)
    expert = apprentice_envs.experts(env)["optimal"]
    transitions = env.transition_matrix.toarray().reshape(81, 4, 81)
    chosen = transitions[np.arange(81), [expert(state) for state in range(81)]]
    values = np.linalg.solve(np.eye(81) - 0.99 * chosen, env.reward_matrix)
    improved = env.reward_matrix + 0.99 * (transitions @ values).max(axis=1)
    np.testing.assert_allclose(improved, values, atol=1e-4)


@pytest.mark.parametrize("size", [1, 5, 600])
def test_renderings_show_the_walker(size):
    env = make(size=size, render_mode="rgb_array")
    row, column = divmod(env.reset(seed=1)[0], size)
    red, green, _ = env.render().astype(int).transpose(2, 0, 1)
    centre = np.argwhere(red - green > 100).mean(axis=0) + 0.5
    np.testing.assert_allclose(centre, (np.array([row, column]) + 0.5) * 512 / size, atol=1)

    env.render_mode = "ansi"
    header, *lines = env.render().splitlines()
    assert header.startswith(f"row {row}, column {column} ")
    marks = np.array([line.split() for line in lines])
    assert marks.shape == (min(size, 32),) * 2
    assert np.argwhere(marks == "@").tolist() == [[row, column] if size <= 32 else [16, 16]]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"size": 0}, ValueError, "size is 0"),
        ({"size": 10**6}, ValueError, "1 to 3,000"),
        ({"size": 8.5}, TypeError, "whole number"),
        ({"region_size": -1}, ValueError, "region_size is -1"),
        ({"noise": 30}, ValueError, "noise is 30"),
        ({"noise": float("nan")}, ValueError, "noise is nan"),
        ({"noise": "0.3"}, TypeError, "noise is '0.3'"),
    ],
)
def test_bad_options_are_named(options, error, message):
    with pytest.raises(error, match=message):
        make(**options)
