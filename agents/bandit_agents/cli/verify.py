"""``bandit-envs verify``."""

import math
import sys
import textwrap
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING

from bandit_agents.cli.options import Jobs

if TYPE_CHECKING:
    from bandit_agents.theory.claims import Verdict
    from bandit_agents.theory.claims.findings import Check


def command(
    *claims: str,
    seed: int = 0,
    jobs: Jobs = None,
    json: bool = False,
    plot: Path | None = None,
) -> None:
    """Check the theorems by experiment, and exit with 1 if a claim fails.

    Args:
        claims: By default all. Names, or their numbers from 1 to 12: one-point, lemmas, bgd,
            threshold, growth, deterministic, unbiased, lower-bound, high-probability, martingale,
            adaptive-upper-bound, adaptive-lower-bound.
        seed: Sets every experiment's seeds.
        json: Print a list of objects with claim, measured, holds, and each check.
        plot: Draw each claim to NAME.png in this folder.
    """
    from bandit_agents.theory.claims import find_claims, verify

    chosen = find_claims(claims)
    if plot:
        plot.mkdir(parents=True, exist_ok=True)
    verdicts = []
    for claim in chosen:
        verdicts += verify(claim.name, seed=seed, jobs=jobs)
        if not json:
            _print_verdict(verdicts[-1])
    failed = [verdict.claim.name for verdict in verdicts if not verdict.holds]
    if json:
        print(dumps([verdict.as_dict() for verdict in verdicts], indent=2))
    else:
        outcome = f"Failed: {', '.join(failed)}." if failed else "Every claim checked holds."
        print(f"{outcome} ± is one standard error.", flush=True)
    if plot:
        for verdict in verdicts:
            verdict.plot(plot / f"{verdict.claim.name}.png")
    if failed:
        sys.exit(1)


def _print_verdict(verdict: "Verdict") -> None:
    claim = verdict.claim
    print(f"{claim.number}. {claim.name}: {'HOLDS' if verdict.holds else 'FAILS'}")
    print(_wrapped("  ", claim.statement))
    for check in verdict.finding.checks:
        value, stderr = check.measured
        measured = _number(value) + (f" ± {_number(stderr, 2)}" if stderr else "")
        print(_wrapped("  ok    " if check.holds else "  FAIL  ", check.what))
        note = f" ({check.note})" if check.note else ""
        print(_wrapped(" " * 10, f"{measured}, wanted {_wanted(check)}{note}"))
    print(flush=True)


def _wrapped(lead: str, text: str) -> str:
    return textwrap.fill(text, 100, initial_indent=lead, subsequent_indent=" " * len(lead))


def _number(value: float, digits: int = 3) -> str:
    return f"{value:,.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value:.{digits}g}"


def _wanted(check: "Check") -> str:
    if check.low == check.high:
        return f"exactly {_number(check.low)}"
    if check.low == -math.inf:
        return f"at most {_number(check.high)}"
    if check.high == math.inf:
        return f"at least {_number(check.low)}"
    return f"{_number(check.low)} to {_number(check.high)}"
