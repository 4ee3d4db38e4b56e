"""One rule tells a code for a missing value from a true one."""

import numpy as np
import pandas as pd
import pytest

from bandit_envs.tables import codes, load_data, load_table

RNG = np.random.default_rng(0)
ROWS = 200


def uniform(low, high, arms=3):
    return RNG.uniform(low, high, (ROWS, arms)).round(3)


def levels(low, high):
    return RNG.integers(low, high + 1, (ROWS, 3)).astype(float)


def frame(values):
    return pd.DataFrame(values, dtype=float).add_prefix("arm ")


@pytest.mark.parametrize("is_sampled", [False, True])
@pytest.mark.parametrize(
    ("values", "code", "times"),
    [
        (uniform(120, 180), 0, 1),
        (uniform(50, 100), -1, 1),
        (RNG.lognormal(5, 0.3, (ROWS, 3)), -1, 1),
        (uniform(10, 12) * [1, 10, 50], 0, 1),
        (uniform(-10, 10), 99, 1),
        (uniform(-80, 120), -99.99, 3),
        (uniform(0, 1), float(np.float32(-99.99)), 1),
        (uniform(0, 1), -5, 2),
        (uniform(0, 40), -32768, 2),
        (levels(1, 5), 88, 5),
        (levels(1, 5), -9, 1),
        (levels(0, 1), 9, 4),
        (uniform(20, 30) * [1, 1, 100], 999, 2),
        (uniform(0.8, 0.95), 0, 3),
    ],
)
def test_a_code_is_refused_skipped_or_played(values, code, times, is_sampled, monkeypatch):
    if is_sampled:
        monkeypatch.setattr(codes, "_SAMPLE_CELLS", 300)
    rows, values = 7 + 9 * np.arange(times), values.copy()
    values[rows, 1] = code
    with pytest.raises(ValueError, match=rf"row 8, column 2 .* is {code:.12g}, .* code"):
        load_table(frame(values))
    skipped = load_table(frame(values), gaps="skip")
    np.testing.assert_array_equal(skipped.values, np.delete(values, rows, axis=0))
    np.testing.assert_array_equal(load_table(frame(values), insist=True).values, values)


def test_codes_are_found_side_by_side_and_behind_a_spike():
    values = uniform(0, 10)
    values[[1, 2], 0], values[[3, 4], 1] = 98, 99
    np.testing.assert_array_equal(load_data(frame(values), gaps="skip").values[1:], values[5:])
    values[[1, 2], 0] = 5, 250
    assert len(load_data(frame(values), gaps="skip").values) == ROWS - 2


@pytest.mark.parametrize(
    "values",
    [
        np.r_[uniform(0, 1), [[0.5, 57.3, 0.5]]],
        levels(0, 1),
        levels(0, 99),
        levels(-1, 5),
        levels(0, 2) / 2,
        RNG.random((ROWS, 3)) < 0.99,
        RNG.choice([-1, 1], (ROWS, 3)),
        uniform(0, 5) * (RNG.random((ROWS, 3)) < 0.1),
        np.c_[RNG.choice([0, 10], ROWS), uniform(0, 1, 2)],
        np.c_[uniform(100, 130), np.ones(ROWS)],
        uniform(5, 6) * (np.arange(3) != RNG.integers(3, size=(ROWS, 1))),
        RNG.pareto(1.5, (ROWS, 3)).round(),
        uniform(0.8, 1) * (RNG.random((ROWS, 3)) < 0.7),
        np.where(RNG.random((ROWS, 3)) < 0.05, 1, uniform(0, 0.2)),
        np.c_[uniform(0, 1), RNG.choice([-1, 1], ROWS)],
    ],
)
def test_spikes_levels_and_prizes_are_no_codes(values):
    np.testing.assert_array_equal(load_table(frame(values)).values, values)


def test_to_insist_is_not_advised_where_it_would_hide_another_fault():
    values = frame(uniform(0, 1))
    values["seed"] = 3
    values.iloc[5, 0] = -999
    with pytest.raises(ValueError, match=r"setting.* -999") as refusal:
        load_table(values)
    assert "insist" not in str(refusal.value)
