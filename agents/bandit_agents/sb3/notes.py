"""What a model remembers of its training: its note, and what its attributes show."""

import copy
import inspect
import io
import itertools
import math
import zipfile
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from gymnasium.wrappers.utils import RunningMeanStd
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.vec_env import VecEnv, VecFrameStack, VecNormalize

from bandit_agents.sb3.scaling import RESCALED, UnitActions
from bandit_envs.checks import is_ours
from bandit_envs.core.spaces import features_of
from bandit_envs.envs.interface import AnyEnv, Env, chain
from bandit_envs.wrappers import HistoryFeatures

FORMAT = 1
NOTE = "bandit_envs"
"""The model's attribute that holds our note. SB3 saves it as plain JSON."""
STATISTICS = "bandit_envs_statistics"
"""The attribute that refers to its normalizers' statistics, so that SB3 saves the latest."""

_RESTORED = "is_restored"
_NOTED = ("algo", "reward", "features", "frames", "wrappers", "horizon", "games", "steps")
_HYPERPARAMETERS = (
    "learning_rate", "gamma", "gae_lambda", "ent_coef", "vf_coef", "n_steps", "n_epochs",
    "batch_size", "clip_range", "max_grad_norm", "target_kl", "normalize_advantage", "tau",
    "buffer_size", "learning_starts", "gradient_steps", "exploration_fraction", "policy_delay",
)  # fmt: skip


def load(content: bytes, name: str) -> dict[str, Any]:
    """Return a saved model's attributes, with its ``policy``.

    Any algorithm's file will do. Unlike SB3's ``load``, this allocates no buffer and seeds nothing.
    """
    file = io.BytesIO(content)
    needed = ("data", "policy.pth")
    if not (zipfile.is_zipfile(file) and all(zipfile.Path(file, x).exists() for x in needed)):
        raise ValueError(f"{name} is not a saved Stable-Baselines3 model")
    saved, weights, _ = load_from_zip_file(file, device="cpu")
    assert saved is not None
    kind = saved["policy_class"]
    settings = dict(saved["policy_kwargs"])
    if issubclass(kind, ActorCriticPolicy):
        settings["use_sde"] = saved["use_sde"]
    if "lr_schedule" in inspect.signature(kind).parameters or issubclass(kind, ActorCriticPolicy):
        settings["lr_schedule"] = lambda progress: 0.0
    with torch.random.fork_rng(devices=[]):
        policy = kind(saved["observation_space"], saved["action_space"], **settings)
    policy.load_state_dict(weights["policy"])
    return saved | {"policy": policy}


def is_rescaled(env: AnyEnv) -> bool:
    return any(isinstance(member, UnitActions) for member in chain(env))


def own_wrappers(env: AnyEnv | None) -> list[str]:
    """Name a single environment's wrappers that change what a model sees or does."""
    harmless = gym.wrappers.ClipAction, gym.wrappers.RescaleAction
    return [
        type(wrapper).__name__
        for wrapper, beneath in itertools.pairwise(chain(env))
        if isinstance(wrapper, gym.Wrapper)
        and not (is_ours(type(wrapper)) or isinstance(wrapper, harmless))
        and (
            wrapper.observation_space != beneath.observation_space
            or wrapper.action_space != beneath.action_space
            or (
                isinstance(wrapper, gym.ActionWrapper | gym.ObservationWrapper)
                and not isinstance(wrapper, gym.wrappers.FlattenObservation)
            )
        )
    ]


def _first_single(env: AnyEnv | None) -> Env | None:
    """Return ``env``, or the first of a pool; ``None`` if it has no single ones in this process."""
    if env is None or isinstance(env, gym.Env):
        return env
    return vars(env.unwrapped).get("envs", [None])[0]


def _normalizers(env: AnyEnv | None) -> list[gym.wrappers.NormalizeObservation[Any, Any]]:
    """Return Gymnasium's own normalizers, whose statistics are a part of the policy."""
    return [
        x for x in chain(_first_single(env)) if isinstance(x, gym.wrappers.NormalizeObservation)
    ]


def statistics_of(saved: dict[str, Any]) -> list[RunningMeanStd]:
    """Return the statistics of the normalizers that a model was trained under, if it has them."""
    live = [] if _is_erased(saved) else [x.obs_rms for x in _normalizers(saved.get("env"))]
    return live or saved.get(STATISTICS, [])


def restore_statistics(env: AnyEnv | None, trained: list[RunningMeanStd], steps: float) -> None:
    """Give each new ``NormalizeObservation`` the statistics of training, and freeze them.

    One that has some is left as it is, if it is frozen or has seen all ``steps`` of training.
    """
    normalizers = _normalizers(env)
    for place, wrapper in enumerate(normalizers):
        is_new = wrapper.obs_rms.count < 1 or getattr(wrapper.obs_rms, _RESTORED, False)
        if is_new and len(trained) == len(normalizers):
            wrapper.obs_rms = copy.deepcopy(trained[place])
            wrapper.update_running_mean = False
            setattr(wrapper.obs_rms, _RESTORED, True)
        elif is_new or (wrapper.update_running_mean and wrapper.obs_rms.count < steps):
            raise ValueError(
                "this NormalizeObservation lacks the statistics that the model was trained with. "
                "Give it the trained wrapper's obs_rms, and set its update_running_mean = False. "
                "A model's file holds them if connect(model) was called before save"
            )


def _is_erased(saved: dict[str, Any]) -> bool:
    """Loading with env= erases the last observation, and with it any trace of VecNormalize."""
    return saved.get("_last_obs") is None and saved.get("num_timesteps", 0) > 0


def _read_env(env: VecEnv) -> dict[str, Any]:
    """Return what a model's ``VecEnv`` shows of how it is trained."""
    layers = [member for member in chain(env) if isinstance(member, VecEnv)]
    found: dict[str, Any] = {
        "features": next(filter(None, (features_of(x.observation_space) for x in layers)), None),
        "frames": math.prod(x.stacked_obs.n_stack for x in layers if isinstance(x, VecFrameStack)),
        "normalized": any(isinstance(x, VecNormalize) and x.norm_obs for x in layers),
        "rescaled": is_rescaled(env),
    }
    if single := _first_single(env):
        beneath = [own_wrappers(x) for x in chain(single) if isinstance(x, HistoryFeatures)]
        found["wrappers"] = own_wrappers(single)
        found["features_last"] = beneath == [found["wrappers"]]
    return found


def note_of(saved: dict[str, Any]) -> dict[str, Any]:
    """Return the note of a model, given its attributes: the live ones, or those in its file.

    ``normalized`` says if it was trained under ``VecNormalize``, and is ``None`` if that is lost.
    ``features_last`` says that `HistoryFeatures` lay over all of the user's ``wrappers``.
    """
    written = saved.get(NOTE) or {}
    if written.get("format", FORMAT) != FORMAT:
        raise ValueError(
            f"this model's note has format {written['format']}, and this version of bandit-envs "
            f"reads format {FORMAT}: upgrade bandit-envs"
        )
    space = saved["observation_space"]
    env = saved.get("env")
    of_file = {"features": features_of(space), "frames": 1, "normalized": False}
    found = of_file if env is None else _read_env(env)
    found["rescaled"] = found.get("rescaled") or getattr(saved["action_space"], RESCALED, False)
    # A loaded model's weights were trained as its note says, whatever it is given now.
    note = {"format": FORMAT, "actions": None} | found | written
    if found["normalized"]:
        note["normalized"] = True
    elif written.get("normalized") is None:
        looks_so = env is None and _looks_normalized(saved.get("_last_obs"), space)
        note["normalized"] = None if _is_erased(saved) else looks_so
    return note


def training_of(saved: dict[str, Any], note: dict[str, Any]) -> dict[str, object]:
    """Return all that tells a model's training from another, and not one seed from another."""
    found: dict[str, object] = {name: note[name] for name in _NOTED if name in note}
    # A file does not name its algorithm, but one algorithm lacks another's hyperparameters.
    for name in _HYPERPARAMETERS:
        value = saved.get(name)
        found[name] = value(1.0) if callable(value) else value  # A schedule, at its start.
    policy = saved["policy"]
    found["kind"] = saved["policy_class"].__name__
    found["the shape of the weights"] = [tuple(weights.shape) for weights in policy.parameters()]
    found["the kinds of layer"] = sorted({type(layer).__name__ for layer in policy.modules()})
    return found


def _looks_normalized(last: object, space: gym.Space[Any]) -> bool:
    """VecNormalize leaves float32 numbers in a model's last observation."""
    if not isinstance(last, np.ndarray):
        return False
    if last.dtype != space.dtype:
        return True
    # A frame stack above it widens them again, but they have no more digits than float32's.
    is_float32 = last.dtype == np.float64 and (last.astype(np.float32) == last).all()
    return bool(is_float32 and (np.frexp(last)[0] * 2**16 % 1).any())


def misfit(what: str, own: gym.Space[Any], games: gym.Space[Any], hint: str = "") -> ValueError:
    return ValueError(
        f"the model does not fit this game: its {what} are {shape_of(own)}, "
        f"and the game's are {shape_of(games)}{hint}"
    )


def shape_of(space: gym.Space[Any]) -> str:
    if isinstance(space, gym.spaces.Discrete):
        return f"Discrete({space.n})"
    return f"{type(space).__name__} of shape {space.shape}"


def remember(model: BaseAlgorithm, **more: object) -> None:
    """Write the note on a model, so that its file remembers its features and action mode."""
    setattr(model, NOTE, note_of(vars(model)) | more)
    if statistics := statistics_of(vars(model)):
        setattr(model, STATISTICS, statistics)
