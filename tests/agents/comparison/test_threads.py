"""`jobs` bounds the threads of BLAS and torch too."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from bandit_agents import Policy, compare
from bandit_agents.comparison.playing.processes import count_jobs, using_cores
from bandit_envs.threads import thread_limit


def blas_threads():
    return {x["num_threads"] for x in threadpool_info() if x["user_api"] == "blas"}


@pytest.fixture
def three_threads():
    with threadpool_limits(3, "blas"):
        if blas_threads() != {3}:
            pytest.skip("this BLAS has no threads to set")
        yield


def test_a_users_policy_gets_the_threads_that_jobs_allows(three_threads):
    seen = set()

    def uniform(obs):
        seen.update(blas_threads())
        return np.full((len(obs), 2), 0.5)

    game = {"arms": 2, "horizon": 1}
    compare("StochasticBandit-v0", [Policy(uniform)], env_kwargs=game, runs=2, jobs=2)
    assert (seen, blas_threads()) == ({2}, {3})


def test_limits_may_end_in_any_order(three_threads):
    one, two = thread_limit(1), thread_limit(2)
    one.__enter__(), two.__enter__()
    assert blas_threads() == {1}
    one.__exit__(None, None, None)
    assert blas_threads() == {2}
    two.__exit__(None, None, None)
    assert blas_threads() == {3}


def test_torch_and_inner_comparisons_are_held_too():
    torch = pytest.importorskip("torch")
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    with using_cores(1):
        assert (torch.get_num_threads(), count_jobs(None)) == (1, 1)
    assert torch.get_num_threads() == 3
    torch.set_num_threads(before)


def test_a_limit_holds_in_any_thread_and_leaves_a_users_own_limits_working(three_threads):
    def limited():
        with thread_limit(1):
            return blas_threads()

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(limited).result() == {1}
        with threadpool_limits(2, "blas"):
            assert blas_threads() == {2}
