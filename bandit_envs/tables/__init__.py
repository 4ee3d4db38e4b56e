"""Users' tables, with a row a round: arrays, DataFrames and files.

`loading` is the way in. An array becomes a `Table` at once. A file or a frame takes three steps:

1. `reading` makes a `Sheet` of named columns. `files` and `formats` open the source, `layout` finds
   the header, and `cells` says what a cell holds.
2. `numbers` makes arms or convex data of it, with the checks in `columns`, `long`, `arms` and
   `rounds`. Or `features` makes examples of it, with those in `identifiers` and `classes`. Both
   refuse `gaps` and `codes`.
3. `loading` holds the result once, and logs what was read. `pairing` matches two tables' rows.

A check raises a `Refusal` with the `options` that would settle it, and `advice` tries them.
"""

from bandit_envs.tables.loading import load_data, load_table, read_cells
from bandit_envs.tables.settings import split_options
from bandit_envs.tables.table import Table, held_once

__all__ = ["Table", "held_once", "load_data", "load_table", "read_cells", "split_options"]
