import hashlib
import os
import subprocess
import sys

import numpy as np
import pytest

from bandit_envs.arms.stochastic import fill_bernoulli
from bandit_envs.arrays import Vector
from bandit_envs.elementary import exp, log
from bandit_envs.kernels import Program, bind, every, kernel
from bandit_envs.kernels.cache import fingerprint
from helpers import ROOT


@kernel
def apply(x: Vector, exps: Vector, logs: Vector) -> None:
    for i in range(len(x)):
        exps[i] = exp(x[i])
        logs[i] = log(abs(x[i]))


def test_elementary_functions_match_numpy_and_ignore_the_batch():
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.uniform(-640, 700, 5000), rng.normal(size=5000), [1e-300, 1.0]])
    exps, logs, alone = np.empty_like(x), np.empty_like(x), np.empty((2, 1))
    apply.run(x, exps, logs)
    np.testing.assert_allclose(exps, np.exp(x), rtol=1e-15)
    np.testing.assert_allclose(logs, np.log(abs(x)), rtol=1e-15)
    for i in range(0, len(x), 50):
        apply.run(x[i : i + 1], *alone)
        assert alone.ravel().tolist() == [exps[i], logs[i]]
    apply.run(np.array([-np.inf]), *alone)
    assert alone[0] == 0


@kernel
def add_up(rate: float, totals: Vector, t: int) -> None:
    for run in range(len(totals)):
        totals[run] += rate * t


def test_steps_in_python_stand_among_compiled_ones():
    totals, seen = np.zeros(2), []
    step = bind(add_up, {"rate": 0.5, "totals": totals})
    Program([step, lambda t: seen.append(totals[0]), step]).run(1, 4)
    assert seen == [0.5, 2.0, 4.5] and totals.tolist() == [6, 6]


def test_steps_can_be_slowed():
    totals, seen = np.zeros(1), []
    Program(every(3, 2, [bind(add_up, {"rate": 1, "totals": totals}), seen.append])).run(0, 12)
    assert seen == [0, 1, 2, 3] and totals[0] == 6


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"rate": 1, "total": np.zeros(2)}, "unknown argument 'totals'. Did you mean 'total'"),
        ({"rate": 1, "totals": np.zeros((2, 2))}, r"takes totals as .* shape \(2, 2\)"),
        ({"rate": 1, "totals": np.zeros(2, np.float32)}, "takes totals as"),
        ({"rate": 1, "totals": np.zeros(4)[::2]}, "takes totals as"),
        ({"rate": None, "totals": np.zeros(2)}, "takes rate as float64, and it is None"),
    ],
)
def test_a_kernel_is_bound_only_to_what_it_asks_for(values, message):
    with pytest.raises(TypeError, match=message):
        bind(add_up, values)


def test_allocating_gets_one_line():
    @kernel
    def wasteful(x: Vector) -> None:
        x[:] = np.exp(x) + np.ones(3)

    with pytest.raises(TypeError, match="wasteful makes a new array") as info:
        wasteful.run(np.zeros(3))
    assert "\n" not in str(info.value)


def python(code, folder, **environment):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")} | environment
    command = [sys.executable, "-B", "-c", code]
    return subprocess.run(command, cwd=folder, env=environment, text=True, capture_output=True)


def test_an_edited_overload_leaves_no_stale_kernel(tmp_path):
    (tmp_path / "rule.py").write_text(
        "from bandit_envs.kernels import kernel\nfrom helper import scaled\n"
        "@kernel\ndef rule(x: float) -> float:\n    return scaled(x)\n"
    )
    for factor in 2, 3:
        (tmp_path / "helper.py").write_text(
            "from numba.extending import overload\ndef scaled(x): ...\n"
            f"@overload(scaled)\ndef compiled(x):\n    return lambda x: {factor} * x\n"
        )
        done = python("from rule import rule; print(rule.run(1.0))", tmp_path)
        assert float(done.stdout) == factor


def test_our_kernels_are_known_by_every_helper_and_constant_that_they_reach(monkeypatch):
    before = fingerprint(fill_bernoulli.function)
    monkeypatch.setattr("bandit_envs.streams._FIRST", np.uint64(3))
    assert fingerprint(fill_bernoulli.function) != before


def test_a_damaged_or_unwritable_cache_costs_a_recompile(tmp_path):
    code = (
        "from bandit_envs.streams import *; print(stream_keys(as_seeds([1]), 'a')[0]);"
        "from bandit_envs.streams import _derive; print(len(_derive.run.stats.cache_hits))"
    )
    key, hits = python(code, tmp_path).stdout.split()
    assert hits == "0" and python(code, tmp_path).stdout.split() == [key, "1"]
    (path,) = (tmp_path / "cache").iterdir()
    path.write_bytes(path.read_bytes()[:-99] + bytes(99))
    assert python(code, tmp_path).stdout.split() == [key, "0"]
    assert python(code, tmp_path, NUMBA_CACHE_DIR=str(path / "below")).stdout.split() == [key, "0"]
    assert "unset NUMBA_DISABLE_JIT" in python(code, tmp_path, NUMBA_DISABLE_JIT="1").stderr


def test_a_kernel_that_has_moved_or_meets_another_processor_has_another_key(monkeypatch):
    before = fingerprint(fill_bernoulli.function)
    with monkeypatch.context() as patch:
        patch.setattr(fill_bernoulli.function, "__module__", "bandit_envs.elsewhere")
        assert fingerprint(fill_bernoulli.function) != before
    code = (
        "from bandit_envs.kernels.cache import fingerprint; from bandit_envs.streams import bits;"
        "print(fingerprint(bits))"
    )
    keys = [python(code, ROOT, NUMBA_CPU_NAME=name).stdout for name in ("generic", "x86-64-v2")]
    assert all(keys) and keys[0] != keys[1]


def test_an_entry_that_cannot_be_rebuilt_is_a_miss(tmp_path):
    code = "from bandit_envs.streams import *; print(stream_keys(as_seeds([1]), 'a')[0])"
    key = python(code, tmp_path).stdout
    (path,) = (tmp_path / "cache").iterdir()
    of_a_lost_module = b"cbandit_envs.lost\nkernel\n."
    path.write_bytes(hashlib.sha256(of_a_lost_module).digest() + of_a_lost_module)
    assert key and python(code, tmp_path).stdout == key
