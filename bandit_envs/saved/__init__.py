"""Adversaries that are plain data, so that they can be searched, saved and played."""

IDS = {
    "SavedAdversary-v0": "bandit_envs.saved.ids:saved_adversary",
}
