"""Commands that we print."""

import shlex

import pytest

from bandit_agents.cli.options import command_line


def test_quotes_are_double_since_cmd_keeps_single_ones():
    words = "compare", "ppo-*.zip", "--set", "means=[0.1,0.2]", "my results"
    assert command_line(*words) == 'compare "ppo-*.zip" --set "means=[0.1,0.2]" "my results"'


@pytest.mark.parametrize("word", ["it's", 'a "b"', "$HOME", "`x`", "a;b", ""])
def test_a_word_stays_text(word):
    assert shlex.split(command_line("run", word)) == ["run", word]
