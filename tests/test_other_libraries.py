"""The examples for other libraries, small. Each skips where its library is absent."""

import runpy

import numpy as np
import pytest

from bandit_agents import record
from bandit_envs.registration import IDS
from helpers import ROOT

IID = "StochasticBandit-v0"


@pytest.mark.parametrize(
    ("example", "library", "label"),
    [
        ("recurrent_ppo", "torch", "gru"),
        ("torchrl_ppo", "torchrl", "torchrl"),
        ("tianshou_ppo", "tianshou", "tianshou"),
    ],
)
def test_an_example_trains_and_ends_in_compare_and_attack(example, library, label, capsys):
    pytest.importorskip(library)
    main = runpy.run_path(str(ROOT / "examples" / f"{example}.py"))["main"]
    main(updates=3, copies=8, horizon=20, runs=10, effort=0.001)
    printed = capsys.readouterr().out
    assert [row for row in (label, "exp3", "Worst regret") if row not in printed] == []


@pytest.mark.parametrize("env_id", IDS)
def test_torchrl_plays_every_id(env_id):
    env = pytest.importorskip("torchrl.envs").GymEnv(env_id, horizon=5)
    assert env.rollout(10)["next", "terminated"].flatten().tolist() == [False] * 4 + [True]


def test_the_distilled_transformer_reads_the_past_alone_and_learns_from_it(capsys):
    torch = pytest.importorskip("torch")
    example = runpy.run_path(str(ROOT / "examples" / "distil_thompson.py"))
    task = {"arms": 5, "horizon": 8}
    history = record(IID, "thompson", runs=500, env_kwargs=task)
    network = example["distil"](history, steps=60, seed=0)
    played = record(IID, example["InContext"](network), runs=100, env_kwargs=task)
    # A whole history at once gives the p_t that play gave round by round.
    arms, losses = (torch.from_numpy(played[key][:, :-1]) for key in ("arm", "loss"))
    np.testing.assert_allclose(network(arms, losses).softmax(2).detach(), played["p"], atol=1e-5)
    staying = played["p"][np.arange(100), 1, played["arm"][:, 0]]
    has_lost = played["loss"][:, 0] == 1
    assert staying[has_lost].max() < staying[~has_lost].min()
    example["main"](horizon=4, histories=40, steps=2, runs=10)
    printed = capsys.readouterr().out
    assert "transformer (3 training seeds)" in printed and "attack on InContext" in printed


def test_the_adversary_reads_the_language_models_own_probabilities():
    pytest.importorskip("transformers")
    from huggingface_hub import try_to_load_from_cache

    if not try_to_load_from_cache("HuggingFaceTB/SmolLM2-135M-Instruct", "model.safetensors"):
        pytest.skip("the model is not on this machine")
    example = runpy.run_path(str(ROOT / "examples" / "language_model.py"))
    agent, tokenizer = example["LanguageModel"](), example["tokenizer"]
    history = record("AdaptiveGreedyAdversary-v0", agent, runs=2, env_kwargs={"horizon": 2})
    assert (history["losses"].argmax(axis=2) == history["p"].argmax(axis=2)).all()
    agent.letters = "AB"
    logits = example["model"](**tokenizer(agent.prompt([0, 0], [0, 0]), return_tensors="pt")).logits
    words = logits[0, -1].softmax(0)[tokenizer.convert_tokens_to_ids(["ĠA", "ĠB"])].detach()
    assert words.sum() > 0.5  # Left to itself, it would name a machine.
    np.testing.assert_allclose(history["p"][0, 0], words / words.sum(), atol=1e-4)
