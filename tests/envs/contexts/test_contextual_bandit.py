"""``ContextualBandit-v0``: its three sources, their comparators, and bad input."""

import copy
import itertools
import pickle

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from scipy.stats import chisquare

from bandit_envs import describe, score
from bandit_envs.wrappers import AdaptiveAdversary, BatchAdversary, FullInformation, HistoryFeatures

ID = "ContextualBandit-v0"
RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(40, 3)), RNG.integers(3, size=40)
ADVICE = RNG.dirichlet(np.ones(3), (5, 40))
PETS = pd.DataFrame(
    {
        "id": range(1, 7),
        "year": [1990, 1991, 1992, 1993, 1994, 1995],
        "coat": ["red", "grey", "red", "grey", "grey", "red"],
        "kind": ["dog", "cat", "dog", "cat", "eel", "dog"],
    }
)
GAMES = {
    "means": {"means": RNG.random((5, 3)), "horizon": 40},
    "gaussian": {"means": X[:4], "noise": "gaussian", "horizon": 40},
    "moving": {"means": RNG.random((40, 2, 3))},
    "means and features": {"means": RNG.random((40, 3)), "features": X, "horizon": 40},
    "means and experts": {"means": RNG.random((40, 3)), "experts": ADVICE, "horizon": 40},
    "labels": {"features": X, "labels": Y},
    "labels and experts": {"features": X, "labels": Y, "experts": ADVICE},
    "losses": {"losses": 1000 + 5 * RNG.random((40, 3)), "experts": ADVICE},
    "features and losses": {"features": X, "losses": 1000 + 5 * RNG.random((40, 3))},
    "shuffled": {"features": X, "losses": RNG.random((40, 3)), "shuffle": True, "scale": True},
    "shuffled with experts": {"losses": RNG.random((40, 3)), "experts": ADVICE, "shuffle": True},
    "frame": {"features": PETS, "labels": "kind"},
}
every_game = pytest.mark.parametrize("game", GAMES.values(), ids=GAMES)


class Spite(AdaptiveAdversary):
    reads_policy = False

    def choose_losses(self, p, losses):
        return np.roll(losses, 1)


def episode(env, seed=0):
    """Return the contexts, every arm's losses and the arms played."""
    env = FullInformation(env)
    game = describe(env)
    arms = np.random.default_rng(1).integers(game.arms, size=game.horizon)
    first, steps = env.reset(seed=seed)[0], [env.step(arm) for arm in arms]
    seen = np.array([first, *(step[0] for step in steps)])
    assert all(observation in env.observation_space for observation in seen)
    return seen[:-1, 1:], np.array([step[4]["losses"] for step in steps]), arms


@pytest.mark.parametrize("wrap", [gym.Wrapper, Spite])
def test_regret_is_to_the_best_of_all_maps(wrap):
    env = wrap(gym.make(ID, horizon=200))
    contexts, losses, arms = episode(env)
    maps = np.array(list(itertools.product(range(3), repeat=4)))
    totals = losses[np.arange(200), maps[:, contexts.argmax(axis=1)]].sum(axis=1)
    assert score(env).regret == losses[np.arange(200), arms].sum() - totals.min()
    assert list(score(env).best_action) == list(maps[totals.argmin()])


@pytest.mark.parametrize("name", [name for name in GAMES if "experts" in GAMES[name]])
def test_regret_is_to_the_best_expert_shown(name):
    env = gym.make(ID, **GAMES[name])
    contexts, losses, arms = episode(env)
    totals = np.einsum("tnk,tk->n", contexts[:, -15:].reshape(40, 5, 3), losses)
    assert score(env).regret == pytest.approx(losses[np.arange(40), arms].sum() - totals.min())
    assert (score(env).best_action, describe(env).comparator) == (totals.argmin(), "best expert")


def test_a_table_of_losses_is_played_in_order_with_its_advice():
    contexts, losses, _ = episode(gym.make(ID, **GAMES["losses"]))
    np.testing.assert_allclose(contexts.reshape(40, 5, 3), ADVICE.transpose(1, 0, 2))
    np.testing.assert_equal(losses, GAMES["losses"]["losses"])


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("wrap", [gym.Wrapper, Spite])
def test_with_features_and_losses_regret_is_to_the_best_arm_of_each_row(shuffle, wrap):
    game = GAMES["features and losses"]
    env = wrap(gym.make(ID, **game, shuffle=shuffle))
    contexts, losses, arms = episode(env)
    rows = (contexts[:, None] == X).all(axis=2).argmax(axis=1)
    assert sorted(rows) == list(range(40))
    assert (list(rows) != sorted(rows)) == shuffle
    np.testing.assert_equal(losses, np.roll(game["losses"][rows], int(wrap is Spite), axis=1))
    regret = (losses[np.arange(40), arms] - losses.min(axis=1)).sum()
    assert score(env).regret == pytest.approx(regret)
    assert describe(env).comparator == "best arm per row"


def test_one_pass_shows_each_row_once_beside_its_label():
    env = gym.make(ID, **GAMES["labels"])
    contexts, losses, arms = episode(env)
    rows = (contexts[:, None] == X).all(axis=2).argmax(axis=1)
    assert sorted(rows) == list(range(40)) != list(rows)
    np.testing.assert_equal(losses, Y[rows, None] != np.arange(3))
    assert score(env).regret == (arms != Y[rows]).sum()


def test_every_order_is_as_likely():
    envs = gym.make_vec(ID, 6000, features=[[5], [6], [7], [8]], labels=[0, 1, 0, 1], horizon=3)
    seen = [envs.reset(seed=0)[0], *(envs.step(np.zeros(6000, int))[0] for _ in range(2))]
    counts = np.unique(np.array(seen)[..., 1], axis=1, return_counts=True)[1]
    assert len(counts) == 24
    assert chisquare(counts).pvalue > 1e-3


def test_losses_follow_the_means_of_the_context_shown():
    means = np.array([[0.1, 0.5], [0.9, 0.3]])
    contexts, losses, _ = episode(gym.make(ID, means=means, horizon=4000))
    np.testing.assert_allclose(contexts.mean(axis=0), 0.5, atol=4 * 0.5 / 4000**0.5)
    observed = contexts.T @ losses / contexts.sum(axis=0)[:, None]
    np.testing.assert_allclose(observed, means, atol=4 * 0.5 / 2000**0.5)


@pytest.mark.parametrize(
    ("game", "deviations"),
    [
        ({"means": [[-3, 0.5], [7, 2]], "noise": "gaussian", "sigma": 2}, 2),
        ({"means": [[0.1, 0.5], [0.9, 0.3]], "noise": "uniform"}, [[0.1, 0.5], [0.1, 0.3]]),
    ],
)
def test_other_noises_have_their_means_and_deviations(game, deviations):
    contexts, losses, _ = episode(gym.make(ID, horizon=4000, **game))
    rows = contexts.argmax(axis=1)
    deviations = np.broadcast_to(deviations, (2, 2)) / (3**0.5 if "sigma" not in game else 1)
    noise = (losses - np.array(game["means"])[rows]) / deviations[rows]
    np.testing.assert_allclose([noise.mean(0), noise.std(0) - 1], 0, atol=4 / 4000**0.5)


@pytest.mark.parametrize("base", [AdaptiveAdversary, BatchAdversary])
def test_an_adversary_that_asks_is_shown_the_context_of_its_round(base):
    class Echo(base):
        reads_policy = False

        def choose_losses(self, p, losses, context):
            return context

    env = Echo(gym.make(ID, **GAMES["labels"]), loss_range=(-9, 9))
    contexts, losses, _ = episode(env)
    np.testing.assert_equal(losses, contexts)


def test_means_move_alike_as_a_table_and_as_a_function():
    table = RNG.integers(2, size=(30, 2, 3))
    contexts, losses, _ = run = episode(gym.make(ID, means=table))
    np.testing.assert_equal(losses, table[np.arange(30), contexts.argmax(axis=1)])
    np.testing.assert_equal(episode(gym.make(ID, means=table.__getitem__, horizon=30)), run)


@every_game
def test_specs_and_copies_play_the_same(game):
    env = gym.make(ID, **game)
    check_env(env.unwrapped, skip_render_check=True)
    run = episode(env)
    twins = gym.make(EnvSpec.from_json(env.spec.to_json())), pickle.loads(pickle.dumps(env))
    for twin in (*twins, copy.deepcopy(env)):
        np.testing.assert_equal(episode(twin), run)


@every_game
@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_features_of_a_vector_environment_end_in_the_context(game, mode):
    game = game | {"horizon": 5}
    native = HistoryFeatures(gym.make_vec(ID, 9, autoreset_mode=mode, **game))
    singles = gym.make_vec(ID, 9, "sync", {"autoreset_mode": mode}, **game)
    ours, plain = native.reset(seed=1)[0], singles.reset(seed=1)[0]
    for step in range(12):
        assert ours in native.observation_space
        np.testing.assert_equal(ours[:, 3 + 6 * 3 :], plain[:, 1:])
        ours, plain = (envs.step(np.full(9, step % 3))[0] for envs in (native, singles))
    np.testing.assert_equal(score(native).regret, score(singles).regret)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.csv", lambda frame, path: frame.to_csv(path, index=False)),
        ("c.csv", lambda frame, path: frame.set_axis([9, 4, 7, 0, 2, 5]).to_csv(path)),
        ("a.tsv", lambda frame, path: frame.to_csv(path, sep="\t", index=False)),
        ("b.csv", lambda frame, path: frame.to_csv(path, sep=";", decimal=",", index=False)),
        ("a.parquet", lambda frame, path: frame.to_parquet(path)),
        ("a.xlsx", lambda frame, path: frame.to_excel(path, index=False)),
    ],
)
@pytest.mark.parametrize("labels", ["kind", -1])
def test_a_file_keeps_rows_beside_their_labels(tmp_path, name, write, labels):
    write(PETS.assign(year=PETS.year[::-1].to_numpy() + 0.5), tmp_path / name)
    env = gym.make(ID, features=tmp_path / name, labels=labels)
    contexts, losses, _ = episode(env)
    order = (-contexts[:, 0]).argsort()
    assert describe(env).arm_names == ("cat", "dog", "eel")
    np.testing.assert_equal(contexts[order, 1:], pd.get_dummies(PETS.coat).to_numpy())
    np.testing.assert_equal(contexts[order, 0], 1995.5 - np.arange(6))
    assert list(losses[order].argmin(axis=1)) == [1, 0, 1, 0, 2, 1]


def test_labels_in_a_file_of_their_own_sort_as_numbers(tmp_path):
    (tmp_path / "y.csv").write_text("y\n10\n9\n10.0\n-1\n")
    env = gym.make(ID, features=X[:4], labels=str(tmp_path / "y.csv"))
    assert describe(env).arm_names == ("-1", "9", "10")


@pytest.mark.parametrize(
    "classes", [["10-19", "20-29", "10-19"], ["<=50", ">50", "<=50"], pd.Categorical([5, 9, 5])]
)
def test_classes_with_digits_become_one_hot(classes):
    env = gym.make(ID, features=pd.DataFrame({"x": classes}), labels=[0, 1, 0])
    contexts, losses, _ = episode(env)
    np.testing.assert_equal(contexts, 1 - losses)


def test_a_feature_of_contexts_that_counts_up_is_kept():
    doses = pd.DataFrame({"dose": [1, 2, 3], "sex": [0, 1, 0]})
    contexts, _, _ = episode(gym.make(ID, means=np.eye(3), features=doses, horizon=50))
    np.testing.assert_equal(np.unique(contexts, axis=0), doses.to_numpy())


def test_a_file_is_read_once_and_again_when_it_changes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "kind").mkdir()  # A folder is no file of labels.
    PETS.to_csv("pets.csv")
    first = gym.make(ID, features="pets.csv", labels="kind")
    with monkeypatch.context() as patch:
        patch.delattr("bandit_envs.tables.loading.read_with_advice")
        np.testing.assert_equal(episode(gym.make(first.spec)), episode(first))
    PETS[:4].to_csv("pets.csv")
    assert describe(gym.make(first.spec)).horizon == 4


@pytest.mark.parametrize("columns", ["kind,coat", "-year,-id"])
def test_a_file_names_the_columns_to_take_or_to_leave(tmp_path, columns):
    PETS.to_csv(tmp_path / "a.csv", index=False)
    env = gym.make(ID, features=f"{tmp_path}/a.csv:columns={columns}", labels="kind")
    expected = gym.make(ID, features=PETS[["coat"]], labels=PETS.kind)
    np.testing.assert_equal(episode(env), episode(expected))


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_files_may_hold_words_alone(tmp_path, header, kind):
    both, labels = tmp_path / f"both.{kind}", tmp_path / f"labels.{kind}"
    for path, columns in (both, ["coat", "kind"]), (labels, ["kind"]):
        write = PETS[columns].to_csv if kind == "csv" else PETS[columns].to_excel
        write(path, header=header, index=False)
    expected = episode(gym.make(ID, features=PETS[["coat"]], labels=PETS.kind))
    np.testing.assert_equal(episode(gym.make(ID, features=both, labels=-1)), expected)
    np.testing.assert_equal(episode(gym.make(ID, features=PETS[["coat"]], labels=labels)), expected)


def test_experts_are_read_alike_from_arrays_dicts_and_files(tmp_path):
    arms = RNG.integers(3, size=(4, 4))
    np.save(tmp_path / "e.npy", arms)
    frame = pd.DataFrame(arms.T, columns=[*"abcd"])
    frame[::-1].to_csv(tmp_path / "e.csv")
    spread = dict(zip("abcd", np.eye(3)[arms], strict=True))
    expected = episode(gym.make(ID, experts=arms, horizon=20))
    for experts in tmp_path / "e.npy", f"{tmp_path}/e.csv:reverse=true", frame, spread:
        np.testing.assert_equal(episode(gym.make(ID, experts=experts, horizon=20)), expected)
    with pytest.raises(ValueError, match="takes no option sort"):
        gym.make(ID, experts=f"{tmp_path}/e.csv:sort=true")


def test_experts_may_name_labels():
    experts = pd.DataFrame({"always": ["dog"] * 6, "oracle": PETS.kind})
    env = gym.make(ID, labels=PETS.kind, experts=experts)
    episode(env)
    assert (score(env).best_action, score(env).best_loss) == (1, 0)


@pytest.mark.parametrize(
    ("game", "message"),
    [
        ({"features": X[:3], "labels": [0, np.nan, 1]}, "label is missing in row 2"),
        ({"features": X[:3], "labels": ["a", "b", None]}, "label is missing in row 3"),
        ({"features": X[:3], "labels": ["a", " ", "b"]}, "label is missing in row 2"),
        ({"features": PETS, "labels": "knd"}, "Did you mean 'kind'"),
        ({"features": PETS.assign(year=[1, 2, None] * 2), "labels": "kind"}, "'year'.* missing"),
        ({"features": PETS.assign(year=[*"12x456"]), "labels": "kind"}, "'year'. mixes.* 'x'"),
        ({"features": PETS.set_axis([1, 2, 3, 4], axis=1), "labels": 3}, "a name or a position"),
        ({"features": X[:2], "labels": [0.5, 1]}, "must be classes"),
        ({"features": X[:2], "labels": [1, 1]}, "different labels"),
        ({"features": X[:2], "labels": np.eye(2)}, "one column"),
        ({"features": X, "labels": Y[:-1]}, "features has 40 rows, and labels has 39"),
        ({"features": X, "labels": Y, "horizon": 41}, "only 40 rows"),
        ({"features": X * np.nan, "labels": Y}, "finite"),
        ({"features": X}, "need labels"),
        ({"features": X, "labels": Y, "noise": "gaussian"}, "are for means"),
        ({"means": [[0, np.nan]], "noise": "gaussian"}, r"means\[0, 1\] is nan"),
        ({"labels": Y}, "need features"),
        ({"losses": X}, "need features or experts"),
        ({"means": [[0, 1]], "labels": Y}, "one of"),
        ({"means": [0.2, 0.3]}, "a row a context"),
        ({"means": [[0.2, 0.3], [0.1]]}, "must be numbers"),
        ({"means": [[0.2, 1.5]]}, r"means\[0, 1\] is 1.5"),
        ({"means": np.zeros((10_001, 2))}, "number of contexts"),
        ({"experts": np.zeros((40_000, 4), int)}, "number of experts.* to 33,333"),
        ({"means": np.eye(3), "experts": np.eye(3)}, "arms or distributions"),
        ({"means": np.broadcast_to(1, (20_000, 1000, 100))}, "limit is 1,000,000,000 cells"),
        ({"features": X[:-1], "losses": X}, "losses has 40 rows, and features has 39"),
        ({"scale": True}, "there are none"),
        ({"features": X, "labels": Y, "shuffle": False}, "shuffle is for losses"),
        ({"experts": []}, "number of experts"),
        ({"experts": [[0, 1, 2]]}, r"shape \(N, 4\) or \(N, 4, 3\)"),
        ({"experts": [[0, 1, 2, 0], [0]]}, "one shape"),
        ({"experts": [[0, 1, 2, 3]]}, "expert 0 gives 3 for row 3"),
        ({"experts": np.full((1, 4, 3), 0.5)}, "not a distribution"),
    ],
)
def test_bad_input_is_refused(game, message):
    with pytest.raises(ValueError, match=message):
        gym.make(ID, **game)


def test_a_refused_step_keeps_the_context():
    env, twin = gym.make(ID), gym.make(ID)
    np.testing.assert_equal(env.reset(seed=0), twin.reset(seed=0))
    for _ in range(10):
        with pytest.raises(ValueError, match="out of range"):
            env.step(3)
        np.testing.assert_equal(env.step(1), twin.step(1))
