"""Users' tables, with a row a round: arrays, DataFrames and files."""

from bandit_envs.tables.loading import load_data, load_table, read_cells
from bandit_envs.tables.settings import split_options
from bandit_envs.tables.table import Table, held_once

__all__ = ["Table", "held_once", "load_data", "load_table", "read_cells", "split_options"]
