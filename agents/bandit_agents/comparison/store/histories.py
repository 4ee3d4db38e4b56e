"""What `record` returns, as a file: NumPy's arrays, or a Parquet table with a row a round."""

import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bandit_agents.comparison.pieces import split_runs
from bandit_agents.comparison.record import KEYS
from bandit_envs.core.round import Columns
from bandit_envs.files import atomic, check_writable

_ROWS_A_GROUP = 100_000


def check_history_file(path: Path) -> None:
    """Refuse a file before the work that it would hold. Only another record is replaced."""
    if path.suffix.lower() not in (".npz", ".parquet"):
        raise ValueError(f"cannot write a record to {path}: end its name in .npz or .parquet")
    check_writable(path, "a record", _is_history)


def _is_history(path: Path) -> bool:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            keys = {name.removesuffix(".npy") for name in archive.namelist()}
        return "seed" in keys and keys <= {*KEYS, "rounds"}
    try:
        return pq.read_schema(path).names[:2] == ["seed", "round"]
    except pa.ArrowException:
        return False


def write_history(path: Path, history: Columns) -> None:
    with atomic(path) as file:
        if path.suffix.lower() == ".npz":
            np.savez(file, **history)  # type: ignore[arg-type]
            return
        tables = _tables(history)
        first = next(tables)
        with pq.ParquetWriter(file, first.schema, compression="zstd") as writer:
            writer.write_table(first)
            for table in tables:
                writer.write_table(table)


def _is_of_each_round(key: str, values: np.ndarray) -> bool:
    return values.ndim > (2 if key == "means" else 1)


def _tables(history: Columns) -> Iterator[pa.Table]:
    """Yield the rows of some runs at a time. What a run has once is in each of its rows."""
    length = max((x.shape[1] for key, x in history.items() if _is_of_each_round(key, x)), default=1)
    for runs in split_runs(range(len(history["seed"])), 1 + _ROWS_A_GROUP // length):
        columns = {
            "seed": history["seed"][runs].repeat(length),
            "round": np.tile(np.arange(1, length + 1), len(runs)),
        }
        for key, of_all_runs in history.items():
            values = of_all_runs[runs.start : runs.stop]
            if _is_of_each_round(key, values):
                rows = values.reshape(len(runs) * length, *values.shape[2:])
            else:
                rows = values.repeat(length, axis=0)
            for place in np.ndindex(rows.shape[1:]):
                columns["_".join([key, *map(str, place)])] = rows[:, *place]
        yield pa.table(columns)
