"""A small language model plays a bandit. Its p_t is its own softmax over the arms' letters.

It needs `pip install transformers`, and downloads 270 MB the first time.
"""

import string

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from bandit_agents import BatchAgent, compare

# Each batch plays a copy of the agent, so the model is kept outside it.
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
tokenizer = AutoTokenizer.from_pretrained(MODEL, padding_side="left")
model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)


class LanguageModel(BatchAgent):
    def begin(self, game, runs, rng):
        self.letters = string.ascii_uppercase[: game.arms]
        self.tokens = [tokenizer.encode(f" {letter}")[0] for letter in self.letters]
        self.wins, self.pulls = np.zeros((2, runs, game.arms), dtype=int)

    def prompt(self, wins, pulls):
        tallies = map("Machine {} won {} of {} plays.".format, self.letters, wins, pulls)
        question = [{"role": "user", "content": " ".join(tallies) + " Which do you play next?"}]
        chat = tokenizer.apply_chat_template(question, tokenize=False, add_generation_prompt=True)
        return chat + "I play machine"

    @torch.no_grad()
    def choose(self, obs):
        prompts = list(map(self.prompt, self.wins, self.pulls))
        batch = tokenizer(prompts, padding=True, return_tensors="pt")
        return model(**batch, logits_to_keep=1).logits[:, -1, self.tokens].softmax(dim=1)

    def learn(self, seen):
        self.pulls[seen.run, seen.arm] += 1
        self.wins[seen.run, seen.arm] += seen.loss == 0


def main(runs: int = 16, horizon: int = 30) -> None:
    games = ["StochasticBandit-v0", "AdaptiveGreedyAdversary-v0"]
    agents = [LanguageModel(), "thompson", "exp3", "uniform"]
    print(compare(games, agents, env_kwargs={"arms": 2, "horizon": horizon}, runs=runs))


if __name__ == "__main__":
    main()
