"""``bandit-envs attack``."""

import dataclasses
import math
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING

from bandit_agents.cli.options import Jobs, Settings, command_line
from bandit_envs.files import check_writable
from bandit_envs.tables.settings import parse_settings

if TYPE_CHECKING:
    from bandit_agents.attacks.result import Attack


def command(
    agent: str,
    /,
    *,
    settings: Settings = (),
    out: Path | None = None,
    family: tuple[str, ...] = (),
    effort: float = 1.0,
    minutes: float | None = None,
    max_runs: int | None = None,
    learn: bool = False,
    runs: int | None = None,
    seed: int = 0,
    jobs: Jobs = None,
    json: bool = False,
) -> None:
    """Search for the adversary that is worst for an agent, and measure it on new seeds.

    The game is set by horizon and arms or, if it is convex, by horizon, dim, domain and cost.

    Args:
        agent: A name such as exp3 or exp3-ix:eta=0.01, module:Class, or policy.zip.
        out: Save the adversary to this .json file, for SavedAdversary-v0 to play.
        family: Search only these adversary families; by default all.
        effort: Scales the budget, which at 1 is 400,000 runs, or fewer of a long game.
        minutes: The most processor time to take, which may cut the budget; by default 2.
        max_runs: The most runs that the agent plays in all, for one whose every call is dear.
        learn: Also train an adversary with PPO.
        runs: Runs in the final measurement.
        seed: Sets the search and the measurement.
        json: Print the result as JSON.
    """
    from bandit_agents.attacks.attack import attack
    from bandit_envs.saved.adversary import Adversary

    if out and out.suffix.lower() == ".zip":
        raise ValueError(f"cannot write {out}: that is a policy's name, and an adversary is .json")
    if out:
        check_writable(out, "a saved adversary", Adversary.is_saved_in)
    result = attack(
        agent,
        env_kwargs=parse_settings(settings),
        families=[name for names in family for name in names.split(",")] or None,
        effort=effort,
        minutes=minutes,
        max_runs=max_runs,
        learn=learn,
        runs=runs,
        seed=seed,
        jobs=jobs,
        progress=True,
    )
    if json:
        data = dataclasses.asdict(result) | {"marks": result.marks}
        data["adversary"] = result.adversary.as_dict()
        print(dumps(data, indent=2))
    else:
        print("\n".join(_lines(result)))
    if out:
        result.save(out)
    if out and not json:
        setting = command_line("--set", f"adversary={out}")
        print(f"Saved {out}. Play it as SavedAdversary-v0, with {setting}")


def _lines(result: "Attack") -> list[str]:
    from bandit_agents.comparison.showing.text import decimals_for, marked, printable

    decimals = decimals_for(max(abs(result.regret), 0.01))
    game = ", ".join(f"{name}={value}" for name, value in result.adversary.game.items())

    def number(value: float | None) -> str:
        return "none is proved" if value is None else f"{value:z.{decimals}f}"

    stderr = round(result.stderr, 9)  # Equal runs leave only rounding.
    measured = f"{number(result.regret)} (standard error {stderr:.2g}, {result.runs:,} new runs)"
    found = ", ".join([measured, *(mark.upper() for mark in result.marks)])
    rows = []
    if result.floor is not None:
        rows.append(("Proved floor, for any such agent", number(result.floor)))
    rows.append(("Worst regret found, a lower bound", found))
    if result.runs_needed:
        rows.append(("", f"That mean rests on a few runs: --runs {result.runs_needed:.0f}"))
    if result.exact is not None:
        rows.append(("Exact worst case on losses 0 and 1", f"{result.exact:.6f}"))
    rows.append(("Proved upper bound for this agent", number(result.bound)))
    weaker = [
        ("Upper bound on pseudo-regret", result.pseudo_bound, "realized regret"),
        ("Upper bound on oblivious losses", result.oblivious_bound, "an adaptive adversary"),
    ]
    for name, bound, other in weaker:
        if result.bound is None and bound is not None:
            rows.append((name, f"{number(bound)}, which {other} may exceed"))
    rows.append(("Adversary family", result.family))
    budget = f"{result.search_runs:,} runs"
    if result.search_runs < result.wanted_runs:
        budget = f"{result.search_runs:,} of {result.wanted_runs:,} runs"
    rows.append(("Budget of the search", budget))
    rows += [("This flatters the agent", reason) for reason in _weaknesses(result)]
    return [
        printable(f"{marked(vars(result))}: {game}") + "\n",
        *(f"{name:<37}{value}" for name, value in rows),
        "\nEach adversary family's best in the search, roughly",
        *(f"  {name:<35}{number(value)}" for name, value in result.families.items()),
    ]


def _weaknesses(result: "Attack") -> list[str]:
    """Say what each of the result's marks means."""
    reasons = []
    if result.blind:
        reasons.append("It states no policy for adversaries to read.")
    if result.unsuited:
        reasons.append(f"Other agents also meet these methods: {', '.join(result.unsuited)}.")
    if result.small:
        reasons.append("--max-runs cut the attack short.")
    if result.minutes_needed:
        minutes, enough = result.minutes_needed, math.ceil(1.5 * result.minutes_needed)
        reasons.append(
            f"The whole attack would take about {minutes:.3g} minutes: --minutes {enough}"
        )
    return reasons
