"""Workers end with their parent, on any system."""

import subprocess
import sys

import pytest

from bandit_agents.comparison.playing.processes import follow_parent


@pytest.mark.parametrize("has_ended", [False, True])
def test_a_worker_ends_with_a_parent_that_getppid_does_not_tell_of(has_ended):
    """The worker is our child and not that parent's, so its `os.getppid` never changes."""
    parent = subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE)
    code = f"from {follow_parent.__module__} import *; follow_parent({parent.pid})"
    if has_ended:
        parent.communicate(b"\n")
    with subprocess.Popen(
        [sys.executable, "-uc", f"{code}; print(); time.sleep(60)"], stdout=subprocess.PIPE
    ) as worker:
        if not has_ended:
            assert worker.stdout.readline() and worker.poll() is None
            parent.kill()
            parent.communicate()
        assert worker.wait(30) == 1
