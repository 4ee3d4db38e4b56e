"""What tests in several folders share."""

from pathlib import Path

import numpy as np
import pytest
from scipy import stats

ROOT = Path(__file__).resolve().parents[1]


def real_table(name):
    """Return the path of a real table beside the checkout, or skip the test."""
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"{name} is not beside the checkout")
    return path


def assert_mean(values, expected, expected_stderr=0.0):
    """Allow four combined standard errors."""
    values = np.asarray(values)
    stderr = np.hypot(values.std(ddof=1) / np.sqrt(len(values)), expected_stderr)
    assert abs(values.mean() - expected) <= 4 * stderr, (values.mean(), expected, stderr)


def skewed_interval(values, confidence=0.95):
    """Student's interval, stretched towards the long tail by Johnson's term."""
    low, high = stats.ttest_1samp(values, 0).confidence_interval(confidence)
    q = stats.t.ppf((1 + confidence) / 2, len(values) - 1)
    skew = stats.skew(values, bias=False) / np.sqrt(len(values))
    stretch = skew * (2 * q**2 + 1) / 6 * stats.sem(values)
    return low + min(stretch, 0), high + max(stretch, 0)
