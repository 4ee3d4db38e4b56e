"""Adversaries that are plain data, so that they can be searched, saved and played."""

IDS = {
    "SavedAdversary-v0": "bandit_envs.saved.ids:saved_adversary",
    # Its victim is an agent, so it is built among them, and only when it is made.
    "AdversaryGame-v0": "bandit_agents.attacks.game:adversary_game",
}
