"""A match's finished runs, in a Parquet file for each piece of work."""

import dataclasses
import functools
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bandit_agents.comparison.pieces import Piece, regroup
from bandit_agents.comparison.statistics.tally import best_candidate, best_comparator
from bandit_envs.files import atomic


def write_parquet(path: Path, table: pa.Table) -> None:
    with atomic(path) as file:
        pq.write_table(table, file, compression="zstd", write_page_checksum=True)


def read_parquet(path: Path) -> pa.Table:
    with path.open("rb") as file:
        try:
            return pq.ParquetFile(file, page_checksum_verification=True).read(use_threads=False)
        except (pa.ArrowException, OSError) as error:
            raise ValueError(f"{path} is damaged: {error}") from None


_NAME = re.compile(r"(\d+)-(\d+)\.parquet")
_MATRICES = ("comparators", "curves")
_FACTS = ("horizon", "actions", "feedback", "policy", "comparator")
_CURVE = "curve:"


@dataclasses.dataclass
class PieceFiles:
    """The folder of one match. A file ``first-stop.parquet`` holds those runs."""

    folder: Path

    def write(self, piece: Piece, code: str = "") -> None:
        """``code`` is the hash of the library that played it."""
        columns = {name: pa.array(column) for name, column in piece.columns.items()}
        arrays = {name: getattr(piece, name) for name in _MATRICES}
        arrays |= {_CURVE + name: curves for name, curves in piece.more_curves.items()}
        for name, array in arrays.items():
            matrix = array.reshape(-1, len(piece))
            columns[name] = pa.FixedSizeListArray.from_arrays(matrix.T.ravel(), len(matrix))
        facts = {name: getattr(piece, name) for name in _FACTS} | {
            "ways": len(piece.comparators),
            "code": code,
            "repeatable": piece.repeatable,
            "checkpoints": piece.checkpoints.tolist(),
            "bound": float(piece.bound) if np.isfinite(piece.bound) else None,
        }
        table = pa.table(columns, metadata={"match": json.dumps(facts)})
        write_parquet(self.folder / f"{piece.runs.start}-{piece.runs.stop}.parquet", table)

    def missing(self, wanted: range) -> list[range]:
        """Return the stretches of ``wanted`` that no file holds."""
        gaps = []
        first = wanted.start
        for part, _, _ in self._cover(wanted):
            gaps.append(range(first, part.start))
            first = part.stop
        return [gap for gap in [*gaps, range(first, wanted.stop)] if gap]

    def finished(self, wanted: range) -> range:
        """Return the runs before the first gap. Later ones may be the quick ones, and biased."""
        gaps = self.missing(wanted)
        return range(wanted.start, gaps[0].start) if gaps else wanted

    def read(self, wanted: range, env: str, agent: str) -> Iterator[Piece]:
        """Yield the finished runs of ``wanted``, each with its one best comparator."""
        runs = self.finished(wanted)

        # Reading twice spares holding a number for each arm in each run.
        @functools.cache
        def best() -> tuple[int, int] | None:
            return best_candidate(x.comparators for x in regroup(self._stored(runs, env, agent)))

        for piece in regroup(self._stored(runs, env, agent)):
            has_one_candidate = piece.comparators[..., 0].size == 1
            chosen = best_comparator(piece.comparators, (0, 0) if has_one_candidate else best())
            yield dataclasses.replace(piece, comparators=chosen[None, None].copy())

    def count(self) -> int:
        """Return how many runs are stored."""
        return sum(len(runs) for runs, _, _ in self._cover(range(sys.maxsize)))

    def sample(self) -> tuple[Piece, str] | None:
        """Return the last stored piece, and the hash of the library that played it."""
        stored = list(self._cover(range(sys.maxsize)))
        if not stored:
            return None
        runs, _, path = stored[-1]
        (piece,) = self._stored(runs, "", "")
        return piece, json.loads(read_parquet(path).schema.metadata[b"match"]).get("code", "")

    def _cover(self, wanted: range) -> Iterator[tuple[range, int, Path]]:
        """Yield each stored stretch of ``wanted`` once, with its file and that file's first run."""
        names = filter(None, (_NAME.fullmatch(x.name) for x in self.folder.glob("*.parquet")))
        first = wanted.start
        for start, stop, name in sorted((int(x[1]), int(x[2]), x[0]) for x in names):
            if part := range(max(start, first), min(stop, wanted.stop)):
                yield part, start, self.folder / name
                first = part.stop

    def _stored(self, runs: range, env: str, agent: str) -> Iterator[Piece]:
        for part, start, path in self._cover(runs):
            try:
                piece = _read_piece(path, env, agent)[part.start - start : part.stop - start]
                if not np.array_equal(piece.columns["run"], part):
                    raise ValueError(f"{path} does not hold the runs that its name gives")
            except ValueError as error:
                error.add_note("Delete that file and run the study again to replace it.")
                raise
            yield piece


def _read_piece(path: Path, env: str, agent: str) -> Piece:
    table = read_parquet(path)
    facts = json.loads(table.schema.metadata[b"match"])
    matrices = {
        name: table[name].combine_chunks().flatten().to_numpy().reshape(len(table), -1).T
        for name in table.column_names
        if name in _MATRICES or name.startswith(_CURVE)
    }
    columns = {x: table[x].to_numpy() for x in table.column_names if x not in matrices}
    comparators, curves = map(matrices.pop, _MATRICES)
    columns = {"rounds": np.full(len(table), facts["horizon"])} | columns
    return Piece(
        env=env,
        agent=agent,
        **{name: facts.get(name) for name in _FACTS},
        columns=columns,
        comparators=comparators.reshape(facts.get("ways", 1), -1, len(table)),
        checkpoints=np.array(facts["checkpoints"]),
        curves=curves,
        more_curves={
            name.removeprefix(_CURVE): x.reshape(len(curves), -1, len(table))
            for name, x in matrices.items()
        },
        bound=np.nan if facts["bound"] is None else facts["bound"],
        repeatable=facts.get("repeatable", True),
    )
