"""The claims that ``bandit-envs verify`` checks, each by an experiment."""

import os
import pkgutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from bandit_envs.checks import unknown
from bandit_envs.files import write_figure
from bandit_envs.streams import check_seed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from bandit_agents.theory.claims.findings import Finding


@dataclass(frozen=True)
class Claim:
    """``path`` names its experiment in this package: a function of a seed, with a docstring."""

    number: int
    name: str
    path: str

    @property
    def experiment(self) -> Callable[[int], "Finding"]:
        return pkgutil.resolve_name(f"{__name__}.{self.path}")

    @property
    def statement(self) -> str:
        """The experiment's docstring, as one line."""
        return " ".join((self.experiment.__doc__ or "").split())


CLAIMS = (
    Claim(1, "one-point", "smoothing:one_point"),
    Claim(2, "lemmas", "smoothing:lemmas"),
    Claim(3, "bgd", "descent:bgd"),
    Claim(4, "threshold", "threshold:threshold"),
    Claim(5, "growth", "threshold:growth"),
    Claim(6, "deterministic", "determinism:deterministic"),
    Claim(7, "unbiased", "estimates:unbiased"),
    Claim(8, "lower-bound", "rates:lower"),
    Claim(9, "high-probability", "rates:high_probability"),
    Claim(10, "martingale", "estimates:martingale"),
    Claim(11, "adaptive-upper-bound", "worst_case:upper"),
    Claim(12, "adaptive-lower-bound", "worst_case:lower"),
)


@dataclass(frozen=True)
class Verdict:
    """A claim, and what its experiment found."""

    claim: Claim
    finding: "Finding"

    @property
    def holds(self) -> bool:
        return self.finding.holds

    def as_dict(self) -> dict[str, Any]:
        """Return plain data. ``measured`` is the first check's; what is not finite is ``None``."""
        checks = [check.as_dict() for check in self.finding.checks]
        return {
            "claim": self.claim.name,
            "number": self.claim.number,
            "statement": self.claim.statement,
            **{key: checks[0][key] for key in ("what", "measured", "stderr")},
            "holds": self.holds,
            "checks": checks,
        }

    def plot(self, path: str | os.PathLike[str] | None = None) -> "Figure":
        """Draw the experiment, and save it if ``path`` is given."""
        from matplotlib.figure import Figure

        figure = Figure(figsize=(10.5, 4.2), dpi=160, layout="constrained")
        self.finding.draw(figure)
        if path is not None:
            write_figure(path, figure)
        return figure


def find_claims(names: Iterable[str | int]) -> list[Claim]:
    """Return the claims with these names or numbers, or all of them if there are none."""
    known = {key: claim for claim in CLAIMS for key in (claim.name, str(claim.number))}
    keys = [str(name).strip().lower() for name in names]
    for key in keys:
        if key not in known:
            choices = unknown("claim", key, (claim.name for claim in CLAIMS))
            raise ValueError(f"{choices}; or 1 to {len(CLAIMS)}")
    return list(dict.fromkeys(known[key] for key in keys)) or list(CLAIMS)


def verify(*claims: str | int, seed: int = 0, jobs: int | None = None) -> list[Verdict]:
    """Run the experiment of each claim, given by name or number; by default, of all.

    ``jobs`` is the number of cores to use; by default all. It does not change the results.

    Example:
        >>> [verdict.holds for verdict in verify("deterministic")]
        [True]
    """
    from bandit_agents.comparison.playing.processes import using_cores

    chosen = find_claims(claims)
    seed = check_seed(seed)
    with using_cores(jobs):
        return [Verdict(claim, claim.experiment(seed)) for claim in chosen]
