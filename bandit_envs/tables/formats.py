"""Formats that say what their columns hold. Each is read by the library that owns it."""

import math
import re
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from bandit_envs.checks import MAX_ARMS
from bandit_envs.tables.files import (
    Text,
    check_size,
    choose_sheet,
    chunk_rows,
    open_bytes,
    read_top,
)
from bandit_envs.tables.options import Options
from bandit_envs.tables.sources import Sparse

Reader = Callable[[Path, Options], Iterator[pd.DataFrame]]
"""Yields a file's rows, in chunks. A column with no name has a blank one."""

LABEL_PLACES = "places of the labels"
"""The key in a chunk's ``attrs`` under which a format that marks its labels gives them."""

_ARFF_START = re.compile(r"(?im)^[ \t]*@(relation|attribute)\s")
# MEKA names a relation 'Music: -C 6' if the first 6 columns are labels, or -C -6 for the last.
# Weka's filters add their names to it, and may have moved the columns since.
_MEKA_LABELS = re.compile(r"(?m)^[ \t]*(?i:@relation)\s[^:\n]*:.*-C (-?\d+)(?!\d|.*weka)")
_VALUE = r"[-+.\de]+"
_LIBSVM_LINE = re.compile(rf"(?i)({_VALUE}(,{_VALUE})*)?(\s+(qid|\d+):{_VALUE})*\s*")
_CLOCKS = re.compile(r"\S*(\s+\d\d?:[0-5]\d)*\s*")


def reader_of_text(path: Path, top: str) -> Reader | None:
    """ARFF and libsvm files come under any name, so their first lines tell them."""
    # Comments at the top of an ARFF file may fill all the lines that we have.
    if _ARFF_START.search(top) or (".arff" in path.name.lower() and top.startswith("%")):
        return read_arff
    lines = [line.partition("#")[0] for line in top.splitlines()[:12]]
    are_pairs = all(map(_LIBSVM_LINE.fullmatch, lines)) and any(":" in line for line in lines)
    are_clocks = all(line.count(":") <= 2 and _CLOCKS.fullmatch(line) for line in lines)
    return read_libsvm if are_pairs and not are_clocks else None


def _needs(package: str, purpose: str) -> ImportError:
    return ImportError(f'{purpose} needs {package}: pip install "bandit-envs[formats]"')


def read_arff(path: Path, options: Options) -> Iterator[pd.DataFrame]:
    frame = _read_common_arff(path, options)
    if marked := _MEKA_LABELS.search(read_top(path, options)):
        places, count = range(frame.shape[1]), int(marked[1])
        frame.attrs[LABEL_PLACES] = places[count:] if count < 0 else places[:count]
    yield frame


def _read_common_arff(path: Path, options: Options) -> pd.DataFrame:
    """SciPy reads most. Sparse rows, strings and names outside ASCII take liac-arff."""
    from scipy.io.arff import ArffError, loadarff

    try:
        with Text(path, options) as file:
            records, header = loadarff(file)
    except (ArffError, NotImplementedError, ValueError, IndexError, StopIteration) as error:
        return _read_any_arff(path, options, error)
    frame = pd.DataFrame(records)
    for name, kind in zip(header.names(), header.types(), strict=True):
        if kind == "nominal":
            frame[name] = pd.Categorical(records[name].astype(str))
    return frame


def _read_any_arff(path: Path, options: Options, first_error: Exception) -> pd.DataFrame:
    try:
        import arff
    except ModuleNotFoundError:
        purpose = f"SciPy cannot read the ARFF file {path.name} ({first_error}). To read it"
        raise _needs("liac-arff", purpose) from None
    try:
        with Text(path, options) as file:
            content = arff.load(file, return_type=arff.DENSE_GEN)
            names = [name for name, _ in content["attributes"]]
            rows = []
            for row in content["data"]:
                rows.append(row)
                check_size(len(rows) * len(names))
    except arff.ArffException as error:
        raise ValueError(f"it cannot be read as ARFF: {error}") from None
    nominal = [name for name, kind in content["attributes"] if isinstance(kind, list)]
    return pd.DataFrame(rows, columns=names).astype(dict.fromkeys(nominal, "category"))


def read_libsvm(path: Path, options: Options) -> Iterator[pd.DataFrame]:
    """The first column is ``label``, and the features are named by their number from 1."""
    try:
        from sklearn.datasets import load_svmlight_file
    except ModuleNotFoundError:
        raise _needs("scikit-learn", f"To read the libsvm file {path.name}") from None
    try:
        with open_bytes(path) as file:
            matrix, labels = load_svmlight_file(file, multilabel=True)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"it cannot be read as libsvm: {error}") from None
    rows, width = matrix.shape
    if width > MAX_ARMS:
        raise ValueError(f"it has {width:,} columns, and the limit is {MAX_ARMS:,}")
    check_size(rows * width)
    if all(len(own) == 1 for own in labels):
        labels = [own[0] for own in labels]
    size = chunk_rows(width)
    for first in range(0, rows, size):
        frame = pd.DataFrame(matrix[first : first + size].toarray(), columns=range(1, width + 1))
        frame.insert(0, "label", labels[first : first + size])
        frame.attrs[LABEL_PLACES] = range(1)
        yield frame


def _read_parquet(path: Path, options: Options) -> Iterator[pd.DataFrame]:
    import pyarrow.parquet as pq

    with path.open("rb") as stream:
        file = pq.ParquetFile(stream, pre_buffer=False, buffer_size=1 << 16)
        check_size(file.metadata.num_rows * file.metadata.num_columns)
        for batch in file.iter_batches(chunk_rows(file.metadata.num_columns)):
            yield batch.to_pandas()


def _read_npy(path: Path, options: Options) -> Iterator[pd.DataFrame]:
    # Mapped, to see its size. A map cannot hold objects, so nothing is ever unpickled.
    check_size(np.lib.format.open_memmap(path, mode="r").size)
    yield _frame_of(np.load(path, allow_pickle=False))


def _read_npz(path: Path, options: Options) -> Iterator[pd.DataFrame]:
    from scipy.sparse import load_npz

    if not zipfile.is_zipfile(path):
        raise ValueError("it is not the sparse matrix that scipy.sparse.save_npz writes")
    yield _frame_of(load_npz(path))


def _read_matrix_market(path: Path, options: Options) -> Iterator[pd.DataFrame]:
    from scipy.io import mminfo, mmread

    check_size(math.prod(mminfo(path)[:2]))
    yield _frame_of(mmread(path))


def _read_mat(path: Path, options: Options) -> Iterator[pd.DataFrame]:
    from scipy.io import matlab

    try:
        found = {name: (shape, kind) for name, shape, kind in matlab.whosmat(path)}
        is_matrix = {x: min(shape) > 1 and kind != "char" for x, (shape, kind) in found.items()}
        name = choose_sheet(is_matrix, options)
    except (IndexError, NotImplementedError, matlab.MatReadError):
        raise ValueError("it has no matrix that can be read. In MATLAB, save with -v7") from None
    check_size(math.prod(found[name][0]))
    yield _frame_of(matlab.loadmat(path, variable_names=[name])[name])


def _frame_of(matrix: np.ndarray) -> pd.DataFrame:
    check_size(math.prod(matrix.shape))
    if isinstance(matrix, Sparse):
        matrix = matrix.toarray()
    if matrix.dtype.kind not in "biufU" or matrix.ndim not in (1, 2):
        raise ValueError(f"it must hold rows of numbers, got {matrix.dtype}, shape {matrix.shape}")
    frame = pd.DataFrame(matrix, copy=False)
    frame.columns = [""] * frame.shape[1]
    return frame


READERS: dict[str, Reader] = {
    ".parquet": _read_parquet,
    ".pq": _read_parquet,
    ".npy": _read_npy,
    ".npz": _read_npz,
    ".mtx": _read_matrix_market,
    ".mat": _read_mat,
}
"""The formats that are known by their suffix."""
