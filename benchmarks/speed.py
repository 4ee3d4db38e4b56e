"""The speed table: ours beside each peer, on one core, in one run.

    python benchmarks/speed.py [--peers-python PYTHON | --alone]

PYTHON has the peers installed; by default uv makes such an environment. Ours need the extras
``pettingzoo`` and ``dev``.
"""

import argparse
import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from functools import cache, partial
from pathlib import Path

import gymnasium as gym
import numpy as np
from peers import digits, step_rate
from timing import best_seconds, one_core, per_second
from users import MyExp3

from bandit_agents import Exp3, compare
from bandit_envs import describe, parallel_env

HERE = Path(__file__).resolve().parent
RUNS, VECTOR_ENVS = 256, 1024
PEER_PACKAGES = "pymab,river,gymnax,jax,vowpalwabbit,mabwiser,open_spiel,pettingzoo,pygame"
PEERS_BY_UV = f"uv run -q --no-project --with {PEER_PACKAGES} python"


def means(arms: int) -> list[float]:
    return [0.4] + [0.5] * (arms - 1)


@cache
def compare_exp3(arms: int, jobs: int = 1, agent: str = "exp3") -> float:
    kwargs = {"means": means(arms), "horizon": 1_000_000 // arms}
    return compared("StochasticBandit-v0", agent, kwargs, jobs)


def compare_bgd(dim: int) -> float:
    return compared("BanditConvex-v0", "bgd", {"dim": dim, "horizon": max(30_000, 600_000 // dim)})


def compare_users_exp3(arms: int) -> float:
    kwargs = {"means": means(arms), "horizon": 10_000}
    return compared("StochasticBandit-v0", MyExp3(), kwargs, runs=1000)


def on_digits(agent: str, _: int) -> float:
    pixels, labels = digits()
    return compared("ContextualBandit-v0", agent, {"features": pixels, "labels": labels}, runs=100)


def compare_self_play(_: int) -> float:
    kwargs = {"game": "rock-paper-scissors", "opponent": "exp3", "horizon": 10_000}
    return compared("RepeatedGame-v0", "exp3", kwargs)


def compared(env_id: str, agent: object, kwargs: dict, jobs: int = 1, runs: int = RUNS) -> float:
    """The whole public call is timed, from making the game to the table of results."""
    work = partial(compare, env_id, [agent], env_kwargs=kwargs, runs=runs, jobs=jobs)
    return runs * describe(gym.make(env_id, **kwargs)).horizon / best_seconds(work)


def vector_steps(arms: int) -> float:
    envs = gym.make_vec("StochasticBandit-v0", VECTOR_ENVS, arms=arms)
    actions = np.arange(VECTOR_ENVS) % arms
    envs.reset(seed=0)

    def episode_and_reset() -> None:
        for _ in range(1001):
            envs.step(actions)

    return 1000 * VECTOR_ENVS / best_seconds(episode_and_reset)


def bernoulli_steps(arms: int) -> float:
    return step_rate(gym.make("StochasticBandit-v0", arms=arms))


def array_steps(env_id: str, _: int) -> float:
    return step_rate(gym.make(env_id), np.array([[0.4, 0.6], [0.3, 0.7]], np.float32))


def parallel_steps(_: int) -> float:
    env = parallel_env("rock-paper-scissors", horizon=5000)

    def work() -> None:
        env.reset(seed=0)
        for t in range(5000):
            env.step({"player_0": t % 3, "player_1": t & 1})

    return 5000 / best_seconds(work)


def agent_steps(arms: int) -> float:
    env, agent = gym.make("StochasticBandit-v0", arms=arms, horizon=20_000), Exp3()
    observations = np.array([0.0]), np.array([1.0])

    def work() -> None:
        agent.reset(env, seed=0)
        for t in range(20_000):
            agent.act()
            agent.observe(observations[t & 1], {})

    return 20_000 / best_seconds(work)


THRESHOLD, CONVEX = "AdaptiveEXP3Adversary-v0", "BanditConvex-v0"
TABLE = [
    ("compare, Exp3, K", compare_exp3, (2, 10, 100), "pymab-loop", 25),
    ("compare, Exp3, K", compare_exp3, (2, 10, 100), "jax-exp3", 4),
    ("compare, Exp3, K", compare_exp3, (2, 10, 100), "jax-exp3-bare", 1),
    ("compare, BGD, d", compare_bgd, (2, 10, 100), "jax-bgd", 3),
    ("compare, a NumPy Exp3, K", compare_users_exp3, (2, 10), "pymab-loop", 1.5),
    ("make_vec and step, K", vector_steps, (2,), "gymnax-vector", 8),
    ("step, Bernoulli, K", bernoulli_steps, (10,), "river-env", 2.5),
    ("step, threshold adversary, K", partial(array_steps, THRESHOLD), (2,), "river-env", 1),
    ("step, convex, d", partial(array_steps, CONVEX), (2,), "river-env", 1),
    ("Exp3's act and observe, K", agent_steps, (10,), "pymab-stepped", 3),
    (
        "compare, SquareCB, K",
        partial(on_digits, "squarecb"),
        (10,),
        "vw-native-squarecb",
        2,
    ),
    ("compare, LinUCB, K", partial(on_digits, "linucb"), (10,), "mabwiser-linucb", 50),
    ("compare, Exp3 against Exp3, K", compare_self_play, (3,), "openspiel-state", 20),
    ("parallel_env and step, K", parallel_steps, (3,), "pettingzoo-rps", 10),
]


def print_ratios(peers: list[str] | None) -> None:
    print(f"{'rounds a second':<36}{'ours':>7}  {'peer':<19}{'':>7}{'ratio':>8}{'target':>8}")
    for work, measure, sizes, peer, target in TABLE:
        for size in sizes:
            ours = measure(size)
            line = f"{f'{work} = {size}':<36}{per_second(ours):>7}  {peer:<19}"
            if peers:
                theirs = float(subprocess.check_output([*peers, peer, str(size)]))
                line += f"{per_second(theirs):>7}{ours / theirs:>7.2f}x{target:>7}x"
                line += "" if ours / theirs >= target else "  missed"
            print(line, flush=True)


def print_centred_ratios() -> None:
    ratios = [
        compare_exp3(arms, agent="exp3-centred") / compare_exp3(arms, agent="exp3-ix")
        for arms in (2, 10, 100)
    ]
    listed = ", ".join(f"{ratio:.2f}x" for ratio in ratios)
    print(f"\nexp3-centred against exp3-ix, K = 2, 10, 100: {listed} (target 0.8x)")


def seconds_of(*command: str) -> float:
    return best_seconds(lambda: subprocess.run(command, check=True, capture_output=True))


def print_start_up() -> None:
    readme = (HERE.parent / "README.md").read_text(encoding="utf-8").splitlines()
    first = shlex.split(next(line for line in readme if line.startswith("uv run bandit-envs")))
    program = shutil.which("bandit-envs", path=Path(sys.executable).parent) or "bandit-envs"
    with tempfile.TemporaryDirectory() as empty:
        began, environment = time.perf_counter(), os.environ | {"NUMBA_CACHE_DIR": empty}
        subprocess.run([program, *first[3:]], check=True, capture_output=True, env=environment)
        cold = time.perf_counter() - began
    print(f"the README's first command: {seconds_of(program, *first[3:]):.2f} s (target 3)")
    print(f"  with no kernel compiled yet: {cold:.1f} s (target 30)")
    print(f"--help: {seconds_of(program, '--help'):.2f} s (target 0.5)")
    ours, base = (
        seconds_of(sys.executable, "-c", f"import {x}") for x in ("bandit_envs", "gymnasium")
    )
    print(f"import bandit_envs adds {ours - base:.2f} s to Gymnasium's (target 0.5)")


def print_memory() -> None:
    code = (
        "import sys; from bandit_agents import compare\n"
        "kwargs = {'horizon': int(sys.argv[1])}\n"
        "compare('AdaptiveEXP3Adversary-v0', ['exp3'], env_kwargs=kwargs, runs=32)\n"
        "print(next(x for x in open('/proc/self/status') if 'VmHWM' in x).split()[1])"
    )
    for power in (4, 7):
        peak = int(subprocess.check_output([sys.executable, "-c", code, str(10**power)]))
        print(f"peak memory of compare at 10^{power} rounds: {peak / 1024:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--alone", action="store_true", help="time ours without the peers")
    parser.add_argument("--peers-python", default=PEERS_BY_UV)
    options = parser.parse_args()
    peers = [*shlex.split(options.peers_python), str(HERE / "peers.py")]
    with one_core():
        print_ratios(None if options.alone else peers)
        print_centred_ratios()
    gains = ", ".join(f"{compare_exp3(k, 2) / compare_exp3(k):.2f}x" for k in (2, 10, 100))
    print(f"two cores against one, K = 2, 10, 100: {gains} (target 1.7x)")
    print_start_up()
    if sys.platform == "linux":
        print_memory()
    if importlib.util.find_spec("stable_baselines3"):
        print(flush=True)
        subprocess.run([sys.executable, HERE / "sb3.py"], check=True)


if __name__ == "__main__":
    main()
