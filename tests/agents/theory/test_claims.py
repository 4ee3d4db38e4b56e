"""Each claim holds, and fails once its agent, its estimator or its constant is broken."""

import dataclasses
import json
import runpy

import numpy as np
import pytest
from matplotlib.figure import Figure

from bandit_agents import Exp3Centred, Exp3Decay, Exp3P, theory
from bandit_agents.arms import AGENTS
from bandit_agents.arms.rule import Rule
from bandit_agents.convex.spherical import Tuning
from bandit_agents.theory.claims import (
    CLAIMS,
    descent,
    determinism,
    estimates,
    rates,
    smoothing,
    threshold,
    worst_case,
)
from bandit_agents.theory.claims.findings import Check, Estimate, at_least, at_most, exponent
from bandit_envs.arms import ids
from bandit_envs.arms.game import ArmsBatch
from bandit_envs.arms.layers import Layer
from bandit_envs.arms.moving_bar import moving_bar
from bandit_envs.convex import Box
from helpers import ROOT

SHORT = {10**3: 1024, 10**4: 1024, 10**5: 256}


def failed(finding):
    """Return the checks that failed, as one text."""
    assert not finding.holds
    return "\n".join(check.what for check in finding.checks if not check.holds)


def scale(monkeypatch, module, name, factor):
    function = getattr(module, name)
    monkeypatch.setattr(module, name, lambda *args, **kwargs: factor * function(*args, **kwargs))


@pytest.mark.parametrize("claim", CLAIMS, ids=lambda claim: claim.name)
def test_the_claim_holds_and_is_drawn(claim, monkeypatch):
    monkeypatch.setattr(threshold.draw_growth, "__defaults__", (SHORT,))
    (verdict,) = theory.verify(claim.number)
    assert verdict.holds, verdict.as_dict()
    figure = verdict.plot()
    assert isinstance(figure, Figure) and all(axes.has_data() for axes in figure.axes)


@pytest.mark.parametrize("seed", range(1, 6))
def test_the_sharpest_claims_hold_on_other_seeds(seed):
    assert all(x.holds for x in theory.verify("one-point", "unbiased", "martingale", seed=seed))


@pytest.mark.parametrize("factor", [0.5, 1.1])
def test_one_point_fails_with_a_wrong_factor(monkeypatch, factor):
    scale(monkeypatch, smoothing, "one_point_gradient", factor)
    assert "d = 3" in failed(smoothing.one_point(0))


@pytest.mark.parametrize(
    ("constant", "factor", "lemma"),
    [("shrinking_cost", 0.1, "6.3.1"), ("inner_lipschitz", 0.99, "6.3.3")],
)
def test_the_lemmas_fail_with_a_smaller_constant(monkeypatch, constant, factor, lemma):
    scale(monkeypatch, smoothing, constant, factor)
    assert lemma in failed(smoothing.lemmas(0))


def test_the_lemmas_fail_if_a_domain_overstates_its_radius(monkeypatch):
    class Boastful(Box):
        def __init__(self, dim):
            super().__init__(dim=dim)
            self.inner_radius *= 1.05

    monkeypatch.setitem(smoothing.DOMAINS, "box", Boastful)
    assert "6.3.2" in failed(smoothing.lemmas(0))


def test_the_lemmas_fail_if_bgd_does_not_shrink_the_domain(monkeypatch):
    rule = Tuning.rule
    monkeypatch.setattr(
        Tuning,
        "rule",
        lambda x, *rest, **more: rule(dataclasses.replace(x, alpha=0), *rest, **more),
    )
    assert failed(smoothing.lemmas(0)).startswith("distance of BGD's points")


def test_bgd_fails_if_it_climbs(monkeypatch):
    rule = Tuning.rule
    monkeypatch.setattr(
        Tuning, "rule", lambda x, game, update, step, **more: rule(x, game, update, -step, **more)
    )
    failures = failed(descent.bgd(0, {max(descent._RUNS): 2}))
    assert "bgd: mean regret, linear" in failures and "bgd-lipschitz" in failures


def test_bgd_fails_where_its_bound_is_vacuous():
    finding = descent.bgd(0, {100_000: 4})
    assert failed(finding).startswith("greatest bound over the trivial")
    assert finding.checks[0].note == "vacuous: the trivial bound is 100,000"


def test_threshold_fails_on_an_agent_that_resists():
    assert "realized regret" in failed(threshold.threshold(0, "exp3-ix", SHORT))


def test_threshold_fails_on_an_agent_that_hardly_learns():
    failures = failed(threshold.threshold(0, "exp3-gain:eta=1e-6", SHORT))
    assert "iid losses" in failures and "band" in failures


@pytest.mark.parametrize("agent", ["exp3-gain", "exp3-p:beta=1e-12"])
def test_growth_fails_without_the_bias(agent):
    assert f"{agent}: exponent" in failed(threshold.growth(0, (agent,), SHORT))


def test_deterministic_fails_on_a_table_that_is_a_round_late(monkeypatch):
    def late(*arguments):
        return np.roll(theory.defeating_table(*arguments), 1, axis=0)

    monkeypatch.setattr(determinism, "defeating_table", late)
    failures = failed(determinism.deterministic(0, ("ucb1",)))
    assert "least regret" in failures and "adversary differs" in failures


def test_unbiased_fails_on_a_biased_estimate():
    failures = failed(estimates.unbiased(0, "exp3-ix"))
    assert "bias of one round" in failures and "error of arm" in failures


def test_unbiased_fails_if_pseudo_regret_takes_each_runs_best_arm(monkeypatch):
    monkeypatch.setattr(
        ArmsBatch, "comparators", lambda batch: batch.scores()["best_loss"][None, None] - 1e-6
    )
    assert "less pseudo-regret" in failed(estimates.unbiased(0))


def test_lower_fails_on_a_greater_constant_and_a_log_factor(monkeypatch):
    scale(monkeypatch, rates, "lower_bound", 5)
    failures = failed(rates.lower(0, ["thompson"], optimal="exp3"))
    assert "least pseudo-regret" in failures and "rise of regret" in failures


@pytest.mark.parametrize(("kind", "name"), [(Exp3Decay, "exp3-decay"), (Exp3P, "exp3-p")])
def test_high_probability_fails_if_the_agent_stops_learning(monkeypatch, kind, name):
    rule = kind.rule

    def without_update(*given):
        return Rule(rule(*given).policy, **rule(*given).values)

    monkeypatch.setattr(kind, "rule", without_update)
    assert failed(rates.high_probability(0, runs=16)).startswith(name)


def test_martingale_fails_if_the_variance_is_taken_as_the_losses_own(monkeypatch):
    def deviation(delta, variance, step):
        return theory.bernstein_deviation(delta, variance / step, step)

    monkeypatch.setattr(estimates, "bernstein_deviation", deviation)
    assert "past Bernstein's" in failed(estimates.martingale(0))


def test_martingale_fails_if_azuma_takes_too_narrow_a_range(monkeypatch):
    scale(monkeypatch, estimates, "azuma_deviation", 1 / 20)
    failures = failed(estimates.martingale(0))
    assert "past Azuma's" in failures and "over Azuma's" in failures


@pytest.mark.parametrize(
    ("value", "factor", "failures"),
    [
        ("share", 4, ["mean regret", "mean growth"]),
        ("share", 0.8, ["mean growth"]),
        ("scale", 0.999, ["bias"]),
    ],
)
def test_the_upper_bound_fails_on_a_changed_rule(monkeypatch, value, factor, failures):
    rule = Exp3Centred.rule

    def changed(*given):
        original = rule(*given)
        original.values[value] *= factor
        return original

    monkeypatch.setattr(Exp3Centred, "rule", changed)
    text = failed(worst_case.upper(0, horizon=100))
    assert all(failure in text for failure in failures), text


def test_the_upper_bound_fails_with_smaller_constants(monkeypatch):
    scale(monkeypatch, worst_case, "regret_bound", 0.7)
    scale(monkeypatch, worst_case, "high_probability_bound", 0.3)
    failures = failed(worst_case.upper(0, horizon=100))
    assert "mean regret, best response" in failures and "mean regret, ceilings" in failures
    assert "95th percentile" in failures


def test_the_adaptive_floor_fails_with_a_greater_constant(monkeypatch):
    scale(monkeypatch, worst_case, "lower_bound", 1.6)
    assert "least regret" in failed(worst_case.lower(0))


def test_the_adaptive_floor_fails_with_full_feedback():
    failures = failed(worst_case.lower(0, ("hedge",)))
    assert "least regret" in failures and "loss" in failures


def test_the_adaptive_floor_fails_if_the_bars_are_frozen(monkeypatch):
    def frozen(*size):
        moving = moving_bar(*size)
        return Layer(moving.choose_kernel, **moving.values)

    monkeypatch.setattr(ids, "moving_bar", frozen)
    assert "loss" in failed(worst_case.lower(0))


def test_the_adaptive_floor_fails_if_the_bars_lie_too_close(monkeypatch):
    monkeypatch.setattr(ids, "moving_bar", lambda arms, horizon: moving_bar(arms, 64 * horizon))
    failures = failed(worst_case.lower(0))
    assert "least regret" in failures and "rise of regret" in failures


def test_a_check_says_when_its_bound_is_loose_and_never_passes_nan():
    assert at_most("", Estimate(1), 1.5).note == at_least("", Estimate(1.5), 1).note == ""
    assert "loose: 8.0" in at_most("", Estimate(1), 8).note
    assert "8.0 times" in at_least("", Estimate(8), 1).note
    assert not Check("", exponent([1, 2], [Estimate(1), Estimate(-1)])).holds
    assert not at_most("", Estimate(1), np.nan).holds


def test_the_exponent_and_its_error():
    fitted = exponent([1, np.e**2], [Estimate(10, 0.3), Estimate(10 * np.e, 0.4 * np.e)])
    assert fitted == pytest.approx((0.5, 0.05 / 2))


def test_the_command_prints_json_and_draws(cli, tmp_path):
    status, out, _ = cli("verify", "martingale", "6", "10", "--json", "--plot", tmp_path / "new")
    rows = json.loads(out)
    assert status == 0
    assert [(x["claim"], x["holds"]) for x in rows] == [
        ("martingale", True),
        ("deterministic", True),
    ]
    assert rows[1]["measured"] == 0.75
    assert {x.name for x in (tmp_path / "new").iterdir()} == {"martingale.png", "deterministic.png"}


def test_the_command_fails_with_a_claim(cli, monkeypatch):
    status, out, _ = cli("verify", "martingale")
    assert status == 0 and "HOLDS" in out and "±" in out and "loose" in out
    scale(monkeypatch, estimates, "azuma_deviation", 1 / 20)
    status, out, _ = cli("verify", "martingale")
    assert status == 1 and "martingale: FAILS" in out and "Failed: martingale" in out


def test_the_command_refuses_an_unknown_claim_before_any_work(cli):
    status, out, err = cli("verify", "4", "treshold")
    assert (status, out) == (1, "") and "Did you mean 'threshold'" in err


def test_the_benchmark_times_every_agent(capsys):
    runpy.run_path(ROOT / "benchmarks" / "agents.py")["main"]((3,), 0.0005)
    assert {line.split()[0] for line in capsys.readouterr().out.splitlines()} >= set(AGENTS)
