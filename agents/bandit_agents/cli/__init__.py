"""The ``bandit-envs`` command. Each sub-command is imported only when it runs."""

import contextlib
import functools
import gc
import io
import logging
import os
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

from cyclopts import App, Parameter

COMMANDS = {
    "compare": "Compare agents on a game.",
    "tournament": "Play agents against each other in a repeated game.",
    "trace": "Play one run, and write or draw it round by round.",
    "record": "Write every round of many runs, to learn from.",
    "train": "Train a policy with Stable-Baselines3.",
    "verify": "Check the theorems by experiment.",
    "run": "Run a study, or a built-in suite, and store the results.",
    "report": "Write a stored study's report.",
    "attack": "Search for the adversary that is worst for an agent.",
    "list": "List the ids and the agents, with their arguments.",
}


def _version() -> str:
    from importlib.metadata import version

    return version("bandit-envs")


def make_app() -> App:
    app = App(
        name="bandit-envs",
        help="Adversarial bandits and bandit convex optimization, scored on regret.",
        version=_version,
        help_format="plaintext",  # Markdown's parser would take a fifth of the time of --help.
        default_parameter=Parameter(negative=()),
    )
    for name, summary in COMMANDS.items():
        app.command(f"bandit_agents.cli.{name}:command", name=name, help=summary)
    return app


def program() -> None:
    """Run `main` as a process of its own."""
    # Most objects come from imports and never die. Collecting among them, during the imports and
    # at exit, would take a quarter of a short command's time.
    gc.set_threshold(200_000)
    try:
        main()
    finally:
        gc.freeze()


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # So that module:Class finds a module beside the user, after every installed one.
    sys.path.append(str(Path.cwd()))
    try:
        with _plain_notices():
            make_app()(arguments)
    except BrokenPipeError:
        sys.exit(1)  # The reader, such as `head`, has what it wanted.
    except Exception as error:
        if os.environ.get("BANDIT_ENVS_TRACEBACK"):
            raise
        sys.exit(_safe("\n".join([f"error: {_message(error)}", *getattr(error, "__notes__", [])])))


@contextlib.contextmanager
def _plain_notices() -> Iterator[None]:
    """Print our notices and each warning once, on standard error, without file and line."""
    handler = logging.StreamHandler()
    handler.format = lambda record: _safe(record.getMessage())  # type: ignore[method-assign]
    loggers = [logging.getLogger(name) for name in ("bandit_envs", "bandit_agents")]
    with contextlib.ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())
        warn = functools.cache(lambda text: print(f"warning: {_safe(text)}", file=sys.stderr))
        warnings.showwarning = lambda message, *_, **__: warn(str(message))
        for logger in loggers:
            logger.setLevel(logging.INFO)
            logger.addHandler(handler)
            stack.callback(logger.removeHandler, handler)
        yield


def _message(error: Exception) -> str:
    self_explaining = isinstance(error, ValueError | TypeError | OSError | ImportError)
    return str(error) if self_explaining else f"{type(error).__name__}: {error}"


def _safe(text: str) -> str:
    from bandit_agents.comparison.showing.text import printable

    return "\n".join(map(printable, text.split("\n")))
