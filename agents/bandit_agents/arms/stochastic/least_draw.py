"""The probability that each of K independent Beta or Gaussian variables is the least.

``p[i]`` is the integral over x of ``density[i](x) * prod(survival[j](x) for j != i)``. One sweep
from left to right gives all K, and the survival functions with them, by Gauss-Legendre
collocation on panels that are as narrow as the narrowest density in play. The number of panels
hardly grows with K or with the counts.
"""

import math
from typing import Any

import numpy as np
from numpy.polynomial import legendre

from bandit_envs.arrays import Matrix, Vector
from bandit_envs.elementary import exp, log, multiply_add
from bandit_envs.kernels import inline

_NODES = 16
_PANEL_DEVIATIONS = 5.0
_NEGLIGIBLE = 1e-12
_PANEL_ERROR = 1e-11
_MOST_PANELS = 10_000
_FLOOR = 1e-30
_ROOT_2_PI = math.sqrt(2 * math.pi)

_roots, _weights = legendre.leggauss(_NODES)
_PLACES = (_roots + 1) / 2
_WEIGHTS = _weights / 2
# Row m holds the integrals of node m's Lagrange polynomial, from 0 up to each node.
_lagrange = legendre.legvander(_roots, _NODES - 1).T * _weights * (np.arange(_NODES)[:, None] + 0.5)
_PARTIAL = np.ascontiguousarray(legendre.legval(_roots, legendre.legint(_lagrange, lbnd=-1)) / 2)

# An arm's record: A and B are a Beta's exponents, or a Gaussian's mean and -1 / (2 variance).
# Its hazard at each node follows.
_A, _B, _LOG_SCALE, _FIRST, _PANEL, _SURVIVAL, _MASS, _CHANCE, _HAZARD = range(9)
_RECORD = _HAZARD + _NODES
# Rows of nodes.
_LOG_X, _LOG_REST, _DENSITY, _BELOW, _JOINT, _NODE_ROWS = range(6)


def work_space(arms: int) -> dict[str, Any]:
    """Return the arrays that `chances_of_least` works in."""
    return {"nodes": np.zeros((_NODE_ROWS, _NODES)), "records": np.zeros((arms, _RECORD))}


@inline
def prepare_beta(arm: Vector, a: float, b: float) -> float:
    """Fill an arm's record, and return the x past which it has no mass to speak of."""
    mean = a / (a + b)
    deviation = math.sqrt(mean * (1 - mean) / (a + b + 1))
    skew = 30 * (1 - 2 * mean) / (a + b)
    arm[_A], arm[_B] = a - 1, b - 1
    arm[_LOG_SCALE] = math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b)
    arm[_FIRST] = max(mean - 7.5 * deviation + min(skew, 0.0), 0.0)
    arm[_PANEL] = _PANEL_DEVIATIONS * deviation
    arm[_SURVIVAL] = 1.0
    arm[_CHANCE] = 0.0
    return mean + 7.5 * deviation + max(skew, 0.0)


@inline
def prepare_gaussian(arm: Vector, mean: float, deviation: float) -> float:
    """As `prepare_beta`."""
    arm[_A] = mean
    arm[_B] = -0.5 / deviation**2
    arm[_LOG_SCALE] = -math.log(deviation * _ROOT_2_PI)
    arm[_FIRST] = mean - 7.5 * deviation
    arm[_PANEL] = _PANEL_DEVIATIONS * deviation
    arm[_SURVIVAL] = 1.0
    arm[_CHANCE] = 0.0
    return mean + 7.5 * deviation


@inline
def _try_panel(gaussian: bool, nodes: Matrix, records: Matrix, start: float, end: float) -> float:
    """Fill in the panel's hazards and joint survival. Return the joint survival at its end."""
    log_x = nodes[_LOG_X]
    log_rest = nodes[_LOG_REST]
    density, below = nodes[_DENSITY], nodes[_BELOW]
    joint = nodes[_JOINT]
    width = end - start
    joint_after = 1.0
    count = len(joint)  # A loop of constant length would be unrolled, and so not run in SIMD.
    for n in range(count):
        log_x[n] = log(start + width * _PLACES[n])
        log_rest[n] = log(1 - start - width * _PLACES[n])
        joint[n] = _WEIGHTS[n]
    for i in range(len(records)):
        arm = records[i]
        if arm[_FIRST] >= end:
            continue
        a = arm[_A]
        b = arm[_B]
        log_scale = arm[_LOG_SCALE]
        survival = arm[_SURVIVAL]
        for n in range(count):
            off = start + width * _PLACES[n] - a
            power = b * off * off if gaussian else a * log_x[n] + b * log_rest[n]
            density[n] = width * exp(power + log_scale)
            below[n] = 0.0
        mass = 0.0
        for m in range(_NODES):
            mass += _WEIGHTS[m] * density[m]
        for m in range(0, _NODES, 4):  # Four to a pass, since a pass costs more than its sums.
            shares = density[m], density[m + 1], density[m + 2], density[m + 3]
            for n in range(count):
                so_far = below[n]
                for k in range(4):
                    so_far = multiply_add(_PARTIAL[m + k, n], shares[k], so_far)
                below[n] = so_far
        for n in range(count):
            left = max(survival - below[n], _FLOOR)
            arm[_HAZARD + n] = density[n] / left
            joint[n] *= left
        arm[_MASS] = mass
        joint_after *= max(survival - mass, 0.0)
    return joint_after


@inline
def _panel_chance(nodes: Matrix, arm: Vector) -> float:
    """The probability that this arm is the least, and lies in the panel."""
    chance = 0.0
    for n in range(_NODES):
        chance += nodes[_JOINT, n] * arm[_HAZARD + n]
    return chance


@inline
def chances_of_least(
    gaussian: bool, stop: float, run: int, nodes: Matrix, records: Matrix, p: Matrix
) -> None:
    """Write one column of p, none of it 0. ``stop`` is the least x that preparing an arm gave."""
    arms = len(p)
    x = np.inf
    for i in range(arms):
        x = min(x, records[i, _FIRST])
    joint, widest = 1.0, 1.0
    for _ in range(_MOST_PANELS):
        end = min(stop, x + widest)
        for i in range(arms):
            arm = records[i]
            end = min(end, max(arm[_FIRST], x + arm[_PANEL]))
        joint_after = _try_panel(gaussian, nodes, records, x, end)
        found = 0.0
        for i in range(arms):
            arm = records[i]
            p[i, run] = _panel_chance(nodes, arm) if arm[_FIRST] < end else 0.0
            found += p[i, run]
        # The least of many is sharper than any one of them. Then the chances do not add up.
        error = abs(joint - joint_after - found)
        if error > _PANEL_ERROR:
            widest = (end - x) / (8 if error > 0.01 else 2)
            continue
        for i in range(arms):
            arm = records[i]
            if arm[_FIRST] < end:
                arm[_CHANCE] += p[i, run]
                arm[_SURVIVAL] -= arm[_MASS]
        x = end
        joint = joint_after
        widest = 1.5 * widest
        if x >= stop or joint < _NEGLIGIBLE:
            break
    total = 0.0
    for i in range(arms):
        total += records[i, _CHANCE]
    for i in range(arms):
        p[i, run] = max(records[i, _CHANCE] / total, _FLOOR)
