"""Domains and costs by name, for the command line and for files of settings."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from bandit_envs.checks import MAX_DIM, known_arguments, one_of, whole
from bandit_envs.convex.costs.base import Cost
from bandit_envs.convex.costs.data import as_table, derived
from bandit_envs.convex.costs.distance import LowerBound, Norm, Quadratic
from bandit_envs.convex.costs.function import Function
from bandit_envs.convex.costs.ridge import Absolute, Hinge, Linear, Logistic, LogWealth, Squared
from bandit_envs.convex.domains.base import Domain
from bandit_envs.convex.domains.ellipsoid import Ellipsoid
from bandit_envs.convex.domains.polytope import MAX_POLYTOPE_DIM, Polytope
from bandit_envs.convex.domains.simple import Ball, Box, Simplex

DomainLike = str | Mapping[str, Any] | Domain
"""A domain, its name, or ``{"name": ..., "argument": ...}``."""
CostLike = str | Mapping[str, Any] | Cost | Callable[[int, np.ndarray], Any]
"""The same for a cost, or your own ``cost(t, x)``."""

DOMAINS: dict[str, Callable[..., Domain]] = {
    "ball": Ball,
    "box": Box,
    "simplex": Simplex,
    "ellipsoid": Ellipsoid,
    "polytope": Polytope,
}
COSTS: dict[str, Callable[..., Cost]] = {
    "quadratic": Quadratic,
    "absolute": Absolute,
    "squared": Squared,
    "linear": Linear,
    "norm": Norm,
    "hinge": Hinge,
    "logistic": Logistic,
    "log-wealth": LogWealth,
    "lower-bound": LowerBound,
}
# The argument that takes `data`, for the costs whose data have no labels.
_DATA = {"quadratic": "target", "norm": "target", "linear": "slope", "log-wealth": "relatives"}


def _named(kind: str, given: object, valid: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """Read ``"name"``, or ``{"name": ..., "argument": ...}``."""
    arguments = dict(given) if isinstance(given, Mapping) else {"name": given}
    return one_of(kind, arguments.pop("name", None), valid), arguments


def make_domain(domain: DomainLike, dim: int | None = None, default_dim: int = 2) -> Domain:
    """Return the domain that a name, a dict or an object stands for."""
    if not isinstance(domain, Domain):
        name, arguments = _named("domain", domain, DOMAINS)
        known_arguments(DOMAINS[name], arguments)
        size = whole("dim", default_dim if dim is None else dim, 1, MAX_DIM)
        domain = DOMAINS[name](**_standard(name, size, arguments) | arguments)
    if dim not in (None, domain.dim):
        raise ValueError(f"dim is {dim}, but the domain has {domain.dim} coordinates")
    return domain


def _standard(name: str, dim: int, given: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments of the standard domain of a name, in ``dim`` coordinates."""
    if name == "ellipsoid":
        return {"semi_axes": np.linspace(1, 0.5, dim)}
    if name == "polytope":
        if given:
            return {}
        axes = np.eye(whole("a polytope's dim", dim, 1, MAX_POLYTOPE_DIM))
        return {"A": np.vstack([axes, -axes, np.ones(dim)]), "b": np.ones(2 * dim + 1)}
    return {} if any(np.ndim(value) for value in given.values()) else {"dim": dim}


def make_cost(cost: CostLike, **options: Any) -> Cost:
    """Return the cost that a name, a dict, a function or an object stands for."""
    options = {name: value for name, value in options.items() if value is not None}
    if isinstance(cost, Cost):
        if options:
            raise ValueError(f"give {', '.join(options)} to the {type(cost).__name__} cost itself")
        return cost
    if isinstance(cost, type):
        raise ValueError(f"cost is the class {cost.__name__}: give an object, {cost.__name__}(...)")
    maker: Callable[..., Cost] = Function
    if callable(cost):
        name = "your own"
        options = options | {"cost": cost}
    else:
        name, arguments = _named("cost", cost, COSTS)
        maker = COSTS[name]
        options = _with_data(name, options | arguments)
    for option, schedule in ("switches", "switching"), ("turns", "drifting"):
        if option in options and options.setdefault("schedule", schedule) != schedule:
            raise ValueError(f'{option} is for schedule="{schedule}"')
    try:
        known_arguments(maker, options)
    except TypeError as error:
        raise ValueError(f"for the cost {name!r}: {error}") from None
    return maker(**options)


def _with_data(name: str, options: dict[str, Any]) -> dict[str, Any]:
    """Hand ``data`` to the cost. Where it has labels, they are the last column."""
    if "data" not in options or name == "lower-bound":
        return {"relatives": None} | options if name == "log-wealth" else options
    table = as_table(options.pop("data"), "data")
    if name in _DATA:
        return options | {_DATA[name]: table}
    if table.values.shape[1] < 2:
        raise ValueError(f"data for the {name} cost needs features, and labels as its last column")
    features = derived(table, table.values[:, :-1], "data")
    return options | {"features": features, "labels": table.values[:, -1]}
