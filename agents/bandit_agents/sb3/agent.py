"""A trained Stable-Baselines3 model as an agent."""

import copy
import functools
import io
import os
import pickle
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

import gymnasium as gym
import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecNormalize

from bandit_agents.core.agent import Agent
from bandit_agents.core.batch_agent import BatchPlayer
from bandit_agents.core.family import family_of
from bandit_agents.core.player import Player
from bandit_agents.sb3 import notes
from bandit_agents.sb3.actor import Actor, Conversion, Normalizer, Observer, WrappedPlayer
from bandit_agents.sb3.notes import NOTE, misfit, note_of, own_wrappers
from bandit_agents.sb3.policy import SymmetricPolicy
from bandit_agents.sb3.scaling import from_unit_box, unit_box
from bandit_envs import Description
from bandit_envs.arrays import Matrix
from bandit_envs.checks import flag, whole
from bandit_envs.core.features import DISCOUNT, VERSION
from bandit_envs.core.round import Round
from bandit_envs.core.simplex import ROUNDING, read_distributions
from bandit_envs.core.spaces import FeatureLayout, features_of, is_noted_as_loss
from bandit_envs.envs.interface import AnyEnv
from bandit_envs.envs.observations import require_own_encoding
from bandit_envs.envs.specs import SB3Model
from bandit_envs.wrappers.actions import action_wrapper

MAX_FRAMES = 10_000


@dataclass(eq=False)
class SB3Agent(Agent):
    """A trained model, discrete or continuous, for `play` and `compare`.

    It builds the observations that the model was trained on from its own play, so give it the
    plain game, with any wrappers of your own that it was trained under. What cannot be
    played as it was trained is refused.

    Loading a file runs the pickles in it, as SB3's ``load`` does: trust its source.

    Args:
        model: A model of any algorithm, or the path of a saved one.
        deterministic: Always play the likeliest action, which an adversary then knows.
        features: Whether it reads `HistoryFeatures`. By default, as the model remembers.
        frames: Its ``VecFrameStack``'s size. By default, as the model remembers.
        normalize: Its ``VecNormalize``, or that one's file, whose statistics a model's file lacks.
            ``False`` states that it had none.

    Example:
        >>> from stable_baselines3 import A2C
        >>> env = gym.make("StochasticBandit-v0", means=[1, 1], horizon=10)
        >>> play(env, SB3Agent(A2C("MlpPolicy", env), deterministic=True)).loss
        10.0
    """

    model: BaseAlgorithm | str | os.PathLike[str] = field(repr=False)
    deterministic: bool = False
    features: bool | None = None
    frames: int | None = None
    normalize: VecNormalize | str | os.PathLike[str] | bool | None = field(default=None, repr=False)

    compiled = False
    learns = False

    def __post_init__(self) -> None:
        flag("deterministic", self.deterministic)
        if isinstance(self.model, str | os.PathLike):
            path = Path(self.model)
            self._file = (path if path.suffix else path.with_suffix(".zip")).read_bytes()
            self._saved = notes.load(self._file, str(path))
        elif isinstance(self.model, SB3Model):
            self._file = b""
            self._saved = vars(self.model)
        else:
            raise TypeError(f"expected a Stable-Baselines3 model or its path, got {self.model!r}")
        self._note = note_of(self._saved)
        if self.frames is not None:
            self._note["frames"] = whole("frames", self.frames, 1, MAX_FRAMES)
        if self.features is not None:
            known = self._note["features"] or {"version": VERSION, "discount": DISCOUNT}
            self._note["features"] = known if flag("features", self.features) else None
        self._normalizer = self._find_normalizer()
        self._statistics = notes.statistics_of(self._saved)
        if self._saved.get("use_sde") and not self.deterministic:
            raise ValueError(
                "this model explores by gSDE, whose noise is held for as long as its training "
                "said. Score its mean action, with deterministic=True"
            )
        self.played_as = "deterministic" if self.deterministic else None
        if "exploration_rate" in self._saved and not self.deterministic:
            self.played_as = f"epsilon-greedy, epsilon={self._saved['exploration_rate']:.3g}"
        is_discrete = isinstance(self._saved["action_space"], gym.spaces.Discrete)
        self.action_mode = "arm" if is_discrete else self._note["actions"] or "distribution"

    def training(self) -> dict[str, object]:
        return notes.training_of(self._saved, self._note)

    def _find_normalizer(self) -> Normalizer | None:
        if self.normalize is False:
            return None
        found: Any = self.normalize or self._saved.get("_vec_normalize_env")
        if isinstance(found, str | os.PathLike):
            found = pickle.loads(Path(found).read_bytes())  # What VecNormalize.save wrote.
        if found is None and self._note["normalized"]:
            raise ValueError(
                "this model was trained under VecNormalize, whose statistics are not in its file: "
                'use SB3Agent(model, normalize="vecnormalize.pkl")'
            )
        if found is None and self._note["normalized"] is None:
            raise ValueError(
                "this model was loaded with env=, which erases whether it was trained under "
                "VecNormalize. Give its first file, or SB3Agent(model, normalize=False) if it was "
                'not, or normalize="vecnormalize.pkl" if it was'
            )
        if found is None or not found.norm_obs:
            return None
        if found.obs_rms.count < 1 and self._saved["num_timesteps"]:
            raise ValueError(
                "this model's VecNormalize is new, and has no statistics: use VecNormalize.load"
            )
        return Normalizer(found.obs_rms, found.epsilon, found.clip_obs)

    def start(self, round: Round, env: AnyEnv | None = None) -> Player:
        """``env`` is given when one run is stepped through it, and so through its wrappers."""
        game = round.game
        saved = self._saved
        acts_through = self._acts_through(env)
        # It reads either the wrappers' observations, or those that it builds from its own play.
        is_shown = (self._was_trained_under(env) or acts_through) and not self._adds_features(env)
        convert = np.asarray if acts_through else self._conversion(game)
        self.reads_observations = acts_through or is_shown
        if is_shown:
            steps = saved["num_timesteps"] / saved["n_envs"]
            notes.restore_statistics(env, self._statistics, steps)
        features = None if is_shown else self._note["features"]
        space = env.observation_space if env and is_shown else _observation_space(game, features)
        observer = Observer(
            cast(gym.spaces.Box, space), round.runs, self._note["frames"], self._normalizer
        )
        if self.reads_observations or not self._plays_any_arms(game):
            self._check_observations(observer.space)
        policy = saved["policy"], saved.get("exploration_rate", 0.0), self.deterministic
        actor = Actor(*policy, round.seeds, observer, convert, self._masks(env))
        if features:
            actor.feature_discount = features["discount"]
            actor.feature_estimates = features.get("estimates", False)
        return WrappedPlayer(actor, round) if acts_through else BatchPlayer(actor, round)

    def attach(self, env: AnyEnv, round: Round) -> None:
        if not self._acts_through(env):
            require_own_encoding(env, type(self).__name__)
        self._player = self.start(round, env)

    def _was_trained_under(self, env: AnyEnv | None) -> bool:
        """Tell whether ``env`` has wrappers of the user's, the same as in training."""
        trained = self._note.get("wrappers")
        given = own_wrappers(env)
        if trained and trained != given:
            raise ValueError(
                f"the model was trained under {', '.join(trained)}, which may change its "
                "observations or actions: give compare a function that adds the same wrappers"
            )
        if given and trained is None and self.features is None:  # Only its space can tell.
            return env is not None and env.observation_space == self._saved["observation_space"]
        return bool(trained)

    def _acts_through(self, env: AnyEnv | None) -> bool:
        """Tell whether ``env`` has action wrappers, and both spaces that the model knows."""
        if not (isinstance(env, gym.Env) and action_wrapper(env)):
            return False
        seen = env.observation_space
        own = self._saved["observation_space"]
        is_same = seen == own and features_of(seen) == features_of(own)
        sees = self._was_trained_under(env) or is_same or self._adds_features(env)
        return sees and env.action_space == self._saved["action_space"]

    def _adds_features(self, env: AnyEnv | None) -> bool:
        """Tell whether ``env`` lacks only the `HistoryFeatures` that `train` put over it."""
        note = self._note
        is_same = note.get("features_last") and note["wrappers"] == own_wrappers(env)
        return bool(env and is_same and note["features"] and not features_of(env.observation_space))

    def _plays_any_arms(self, game: Description) -> bool:
        """Tell whether its weights are shared across arms, and it reads their features alone."""
        note = self._note
        policy = self._saved["policy"]
        is_wrapped = note.get("wrappers") or note["frames"] > 1 or self._normalizer
        is_symmetric = isinstance(policy, SymmetricPolicy) and note["features"]
        return bool(is_symmetric and family_of(game).has_alike_arms and not is_wrapped)

    def _check_observations(self, rebuilt: gym.Space[Any]) -> None:
        own = self._saved["observation_space"]
        if rebuilt.shape != own.shape:
            hint = ". If the model does not remember its wrappers, give features= or frames="
            raise misfit("observations", own, rebuilt, hint)
        # Other bounds are harmless if they come from another range of losses, and not a wrapper.
        is_known = "wrappers" in self._note or NOTE in self._saved or self.features is not None
        is_ours = features_of(own) or is_noted_as_loss(own) or self._normalizer
        if not (is_known or is_ours or own == rebuilt):
            raise ValueError(
                f"the model's observations are in {own}, and the game's in {rebuilt}. Give compare "
                "a function that adds its observation wrapper or, if it had none, features=False"
            )

    def _masks(self, env: AnyEnv | None) -> Callable[[], np.ndarray] | None:
        if "Maskable" not in type(self._saved["policy"]).__name__:
            return None
        if not (isinstance(env, gym.Env) and env.has_wrapper_attr("action_masks")):
            raise ValueError(
                "the model was trained with action masks: give compare a function that makes the "
                "game with its ActionMasker"
            )
        return env.get_wrapper_attr("action_masks")

    @property
    def feedback(self) -> str:
        return "two-point" if len(self._saved["action_space"].shape) == 2 else "bandit"

    def _conversion(self, game: Description) -> Conversion:
        """Return what turns the model's actions into the game's, or refuse a misfit."""
        own = self._saved["action_space"]
        space = game.action_space()
        box = game.bounding_box
        trained_on = self._note["actions"] or game.actions
        if isinstance(own, gym.spaces.Discrete):  # It gives p_t, which serves in either mode.
            has_arms = own == gym.spaces.Discrete(game.width) or self._plays_any_arms(game)
            fits = has_arms and "arm" in family_of(game).action_modes
        else:
            has_shape = own.shape == space.shape if box else own == space
            fits = has_shape and trained_on == game.actions
        if not fits:
            hint = f". It plays {trained_on}s, not {game.actions}s"
            raise misfit("actions", own, space, "" if trained_on == game.actions else hint)
        if box is None:
            return _projected if game.actions == "distribution" else np.asarray
        low, high = box
        if own == unit_box(own.shape):
            is_rescaled = self._note["rescaled"] or max(-low.min(), high.max()) > 1 + ROUNDING
            return functools.partial(from_unit_box, game=game) if is_rescaled else np.asarray
        if np.allclose(own.low, low, ROUNDING, 0) and np.allclose(own.high, high, ROUNDING, 0):
            return np.asarray
        raise ValueError(
            f"the model does not fit this game: its actions are in {own}, which is neither "
            f"[-1, 1] nor the domain's bounding box, from {low} to {high}"
        )

    def __deepcopy__(self, memo: dict[int, object]) -> "SB3Agent":
        """Copies share the model, which play does not change."""
        for shared in self.model, self.normalize, self._saved:
            memo[id(shared)] = shared
        twin = object.__new__(type(self))
        for name, value in Agent.__getstate__(self).items():
            setattr(twin, name, copy.deepcopy(value, memo))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the model as it is now, with no environment and no run in progress."""
        state = super().__getstate__() | {"normalize": None, "_saved": None, "_player": None}
        if not self._file:
            file = io.BytesIO()
            cast(BaseAlgorithm, self.model).save(file)
            state |= {"model": None, "_file": file.getvalue()}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _saved=notes.load(state["_file"], "the copy"))


def _observation_space(game: Description, features: FeatureLayout | None) -> gym.spaces.Box:
    if not features:
        return game.observation_space()
    if features["version"] != VERSION:
        raise ValueError(
            f"the model reads version {features['version']} of HistoryFeatures, and this "
            f"release has version {VERSION}: train it again, or install its release"
        )
    history = game.new_history(1, features["discount"])
    return (history.with_estimates() if features.get("estimates") else history).space()


def _projected(actions: Matrix) -> Matrix:
    """Return the p_t that the game would make of each action."""
    p = np.empty(actions.shape[::-1])
    if read_distributions.run(actions, True, p) >= 0:
        raise ValueError("the model's action is not finite, or not in [-1, 1]")
    return p.T
