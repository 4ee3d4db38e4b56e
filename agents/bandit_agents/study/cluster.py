"""Plays pieces on a Dask cluster. Workers get every file from the client."""

import contextlib
import functools
import importlib
import itertools
import logging
import pickle
import shutil
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path, PurePath

try:
    import cloudpickle
    import distributed
except ImportError as error:
    raise ImportError(
        'a cluster needs the extra bandit-envs[dask]: run pip install ".[dask]" in the clone'
    ) from error

from bandit_agents.comparison.pieces import PIECE_RUNS, Piece, split_runs
from bandit_agents.comparison.playing.match import Match
from bandit_agents.comparison.playing.runner import check_match, play_pieces
from bandit_agents.core.player import Tick
from bandit_agents.study.plan.identity import own_code
from bandit_agents.study.plan.inputs import Input
from bandit_agents.study.plan.modules import is_installed
from bandit_agents.study.plan.plan import StudyPlan, Trial
from bandit_agents.study.plan.sources import MatchSource
from bandit_agents.study.work import Machine, Played, TrialRuns, batched_piece, play_here

_ROUNDS_A_PYTHON_PIECE = 100_000
_SECONDS_TO_CONNECT = 20
_log = logging.getLogger(__name__)
_delivered: dict[str, "_Delivery"] = {}


def _place(file: Input) -> str:
    return f"data/{file.digest}{file.suffix}"


class _Delivery(distributed.WorkerPlugin):
    """A study's files. The scheduler hands them to every worker, also to one that joins later."""

    def __init__(self, name: str, plan: StudyPlan) -> None:
        self.name = name
        self.code = own_code()
        sent = [trial.source for trial in plan.trials if trial.match.repeatable]
        sources = {x for source in sent for x in (source.env, source.agent)}
        modules = {
            name: file
            for source in sources
            for name, file in source.modules.items()
            if not is_installed(str(file.path))
        }
        # The files that users' code reads by itself are put beside it, where it looks for them.
        beside = [x for x in plan.files if ".." not in PurePath(x.name).parts]
        beside = [x for x in beside if not PurePath(x.name).is_absolute()]
        places = {_place(file): file for source in sources for file in source.data}
        places |= {
            f"code/{PurePath(file.name).as_posix()}": file for file in [*modules.values(), *beside]
        }
        self.files = {place: file.path.read_bytes() for place, file in places.items()}
        for file in places.values():
            file.check_unchanged()
        self.modules = list(modules)
        self.options = plan.study.regrets, plan.study.seed, plan.study.flags
        # Sources may name users' classes, so they are unpickled once the modules have arrived.
        self.sources = {source.key: cloudpickle.dumps(source) for source in sources}
        self.matches: dict[tuple[str, str], Match] = {}

    def setup(self, worker: distributed.Worker) -> None:
        self.root = Path(worker.local_directory, self.name)
        for place, content in self.files.items():
            (self.root / place).parent.mkdir(parents=True, exist_ok=True)
            (self.root / place).write_bytes(content)
        self.files = {}
        self._forget_modules()
        sys.path.insert(0, str(self.root / "code"))
        importlib.invalidate_caches()
        _delivered[self.name] = self

    def teardown(self, worker: distributed.Worker) -> None:
        _delivered.pop(self.name, None)
        with contextlib.suppress(ValueError):
            sys.path.remove(str(self.root / "code"))
        self._forget_modules()
        shutil.rmtree(self.root, ignore_errors=True)

    def _forget_modules(self) -> None:
        for name in self.modules:
            sys.modules.pop(name, None)

    def match(self, env: str, agent: str) -> Match:
        """Return the match of the game and the agent that have these keys."""
        if self.code != own_code():
            raise ValueError("a worker has other code for bandit-envs: install the same everywhere")
        if (key := (env, agent)) not in self.matches:
            env_source, agent_source = (pickle.loads(self.sources[x]) for x in key)
            source = MatchSource(env_source, agent_source, *self.options)
            self.matches[key] = source.build(lambda file: self.root / _place(file))
            check_match(self.matches[key])
        for name in self.modules:
            file = getattr(sys.modules.get(name), "__file__", None)
            if file and not Path(file).is_relative_to(self.root):
                raise ValueError(f"another study on this cluster has its own module {name}")
        return self.matches[key]


def _play(delivery: str, env: str, agent: str, runs: range) -> Piece | Exception:
    """Run on a worker. A failure is returned, so that the other matches go on."""
    try:
        match = _delivered[delivery].match(env, agent)
        (piece,) = play_pieces([(match, runs)], jobs=1)
    except Exception as error:
        try:
            return pickle.loads(pickle.dumps(error))
        except Exception:
            return RuntimeError(f"{type(error).__name__}: {error}")
    return piece


def _piece_size(match: Match) -> int:
    if match.batched:
        return batched_piece(match)
    return min(max(_ROUNDS_A_PYTHON_PIECE // match.rounds, 1), PIECE_RUNS)


@contextlib.contextmanager
def cluster(scheduler: "str | distributed.Client", plan: StudyPlan) -> Iterator[Machine]:
    """Yield a machine that plays on the workers of ``scheduler``: an address, or a client.

    An agent that is not repeatable plays in this process, after the others.
    """
    with contextlib.ExitStack() as stack:
        client: distributed.Client = scheduler
        if not isinstance(scheduler, distributed.Client):
            options = {"set_as_default": False, "timeout": _SECONDS_TO_CONNECT}
            client = distributed.Client(scheduler, **options)
            stack.callback(client.close)
        name = f"bandit-envs-{uuid.uuid4().hex}"
        stack.callback(_withdraw, client, name)
        client.register_plugin(_Delivery(name, plan))
        yield functools.partial(_play_all, client, name)


def _play_all(
    client: distributed.Client, delivery: str, missing: list[TrialRuns], tick: Tick
) -> Played:
    if sent := [(trial, runs) for trial, runs in missing if trial.match.repeatable]:
        yield from _play_on_workers(client, delivery, sent, tick)
    kept = [(trial, runs) for trial, runs in missing if not trial.match.repeatable]
    yield from play_here(None, kept, tick)


def _play_on_workers(
    client: distributed.Client, delivery: str, missing: list[TrialRuns], tick: Tick
) -> Played:
    failed: set[Trial] = set()
    wanted = ((x, runs) for x, own in missing for runs in split_runs(own, _piece_size(x.match)))
    running: dict[distributed.Future, TrialRuns] = {}
    finished = distributed.as_completed(loop=client.loop)

    def submit(count: int) -> None:
        for trial, runs in itertools.islice((x for x in wanted if x[0] not in failed), count):
            keys = trial.source.env.key, trial.source.agent.key
            future = client.submit(_play, delivery, *keys, runs, pure=False)
            running[future] = trial, runs
            finished.add(future)

    threads = sum(client.nthreads().values())
    if not threads:
        _log.info("The cluster has no worker yet: waiting for one")
    submit(max(4 * threads, 256))  # Enough for workers that join later.
    try:
        for future in finished:
            trial, runs = running.pop(future)
            try:
                outcome = future.result()
            except distributed.KilledWorker as error:
                error.add_note(f"The agent at play was {trial.match.agent_label}.")
                outcome = error
            if isinstance(outcome, Exception):
                failed.add(trial)
            submit(1)
            tick(len(runs) * trial.match.rounds)
            yield trial, outcome
    finally:
        with contextlib.suppress(Exception):  # The scheduler may be gone.
            client.cancel(list(running))


def _withdraw(client: distributed.Client, name: str) -> None:
    # The scheduler or a worker may be gone, which must not hide the results or the first error.
    with contextlib.suppress(Exception):
        client.unregister_worker_plugin(name)
