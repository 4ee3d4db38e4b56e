"""ARFF, libsvm and sparse matrices give the game that their plain arrays do."""

import bz2
import gzip
import lzma
import sys

import gymnasium as gym
import numpy as np
import pytest
import scipy.io
import scipy.sparse

from bandit_envs.envs.interface import game_of
from bandit_envs.tables import load_data, load_table

LIBSVM = b"# Made up\n+1 1:0.5 3:1\n-1 2:1\n+1\n-1 1:1e-3 4:2 # A remark\n"
DENSE = [[0.5, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 0], [0.001, 0, 0, 2]]
ARFF = "% 2 kinds\n@RELATION x\n@attribute a real\n@attribute 'b c' {0,1}\n@attribute k {u,'v w'}\n"


def examples(features, labels):
    game = game_of(gym.make("ContextualBandit-v0", features=features, labels=labels))
    return game.features.values.tolist(), [game.sequence.names[x] for x in game.sequence.labels]


@pytest.mark.parametrize(
    ("name", "pack"), [("a1a", bytes), ("a.txt.bz2", bz2.compress), ("a.t.xz", lzma.compress)]
)
@pytest.mark.parametrize("labels", [0, "label"])
def test_libsvm_under_any_name(tmp_path, name, pack, labels):
    (tmp_path / name).write_bytes(pack(LIBSVM))
    assert examples(tmp_path / name, labels) == (DENSE, ["1", "-1", "1", "-1"])


def test_the_labels_of_libsvm_are_never_a_feature_or_an_arm(tmp_path):
    (path := tmp_path / "a1a").write_bytes(LIBSVM)
    assert examples(path, [*"abab"])[0] == DENSE
    assert load_data(path).values.tolist() == np.c_[DENSE, [1, -1, 1, -1]].tolist()
    with pytest.raises(ValueError, match="write labels=0"):
        examples(path, -1)
    with pytest.raises(ValueError, match="not arms"):
        load_table(path)
    path.write_text("1,2 1:1\n2 2:1\n")
    with pytest.raises(ValueError, match=r"list of labels.*losses="):
        examples(path, 0)


def test_times_of_day_are_not_libsvm(tmp_path):
    (tmp_path / "a.txt").write_text("1 12:30\n2 13:45\n")
    assert load_data(tmp_path / "a.txt", index=False).values.tolist() == [[1], [2]]


@pytest.mark.parametrize("rows", ["1.5,0,u\n% A remark\n0,1,'v w'\n", "{0 1.5}\n{1 1, 2 'v w'}\n"])
def test_arff_dense_or_sparse(tmp_path, rows):
    (tmp_path / "a.arff.gz").write_bytes(gzip.compress(f"{ARFF}@DATA\n{rows}".encode()))
    assert examples(tmp_path / "a.arff.gz", "k") == ([[1.5, 1, 0], [0, 0, 1]], ["u", "v w"])


@pytest.mark.parametrize(
    ("row", "message"), [("?,0,u", "row 2, column 1 .* missing"), ("1,0,?", "label is missing")]
)
def test_gaps_in_arff(tmp_path, row, message):
    (tmp_path / "a.arff").write_text(f"{ARFF}@data\n1,?,'v w'\n{row}\n")
    with pytest.raises(ValueError, match=message):
        examples(tmp_path / "a.arff", "k")


@pytest.mark.parametrize(
    ("module", "package", "content"),
    [
        ("sklearn.datasets", "scikit-learn", LIBSVM),
        ("arff", "liac-arff", f"{ARFF}@data\n{{0 1}}\n".encode()),
    ],
)
def test_a_missing_package_is_named(tmp_path, monkeypatch, module, package, content):
    monkeypatch.setitem(sys.modules, module, None)
    (tmp_path / "data").write_bytes(content)
    with pytest.raises(ImportError, match=f'{package}: pip install "bandit-envs.formats."'):
        examples(tmp_path / "data", 0)


def test_sparse_matrices_in_memory_and_in_files(tmp_path):
    matrix = scipy.sparse.csc_matrix(DENSE)
    scipy.sparse.save_npz(tmp_path / "a.npz", matrix)
    scipy.io.mmwrite(tmp_path / "a.mtx", matrix)
    scipy.io.savemat(tmp_path / "a.mat", {"x": matrix})
    for source in matrix, scipy.sparse.coo_array(matrix), *tmp_path.iterdir():
        assert examples(source, [*"abab"])[0] == load_table(source).values.tolist() == DENSE


@pytest.mark.parametrize(
    ("shape", "message"), [((10**6, 5000), "limit"), ((10**4, 50_000), "number of features")]
)
def test_a_sparse_matrix_past_a_limit_is_never_made_dense(shape, message, monkeypatch):
    monkeypatch.setattr(scipy.sparse.csr_matrix, "toarray", lambda _: pytest.fail("made dense"))
    with pytest.raises(ValueError, match=message):
        examples(scipy.sparse.csr_matrix(shape), np.arange(shape[0]) % 2)
