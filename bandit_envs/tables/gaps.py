"""Rows that lack a number: refused by row and column, or left out on request."""

import numpy as np

from bandit_envs.tables.advice import Change, Refusal, insisting
from bandit_envs.tables.cells import Mask, listed
from bandit_envs.tables.options import Options
from bandit_envs.tables.sheet import Sheet


def has_gaps(sheet: Sheet) -> bool:
    return bool(sheet.values.size and np.isnan(sheet.values.min()))


def skip_gaps(sheet: Sheet, options: Options) -> Sheet:
    """Leave out the rows that lack a number, if the user asked for that and any would remain."""
    if not (options.gaps and has_gaps(sheet)):
        return sheet
    lacking = np.any(np.isnan(sheet.values), axis=1)
    return sheet if lacking.all() else sheet.skip(lacking)


def check_gaps(sheet: Sheet, options: Options, may_cut: bool = True) -> None:
    """Refuse a row that lacks a number.

    Args:
        may_cut: Whether ``start`` and ``rows`` count this sheet's rows, and may be advised.
    """
    if not has_gaps(sheet):
        return
    gaps = np.isnan(sheet.values)
    lacking = np.any(gaps, axis=1)
    faults = [sheet.faults[place] for place in sheet.places if place in sheet.faults]
    cause = min(faults, key=lambda fault: (not fault.is_code, fault.row)).cause
    # A row with no numbers at all, such as a footnote, is no column's fault.
    at_fault = np.array(sheet.places)[gaps[~gaps.all(axis=1)].any(axis=0)].tolist()
    if at_fault and lacking.sum() > 1:
        names = [sheet.name(place) or f"#{place + 1}" for place in at_fault]
        cause += f". In all, {lacking.sum():,} rows lack a number, in {listed(names)}"

    choices: dict[str, Change] = {}
    # A number that could not be read is no gap, and a table without it is not the user's table.
    if not any(fault.has_digits for fault in faults):
        choices |= _without_rows(sheet, lacking, options, may_cut)
        if at_fault and len(sheet.places) - len(at_fault) > 1:
            choices["keep only the complete columns"] = sheet.without(at_fault, options)
    if sheet.has_layout and not sheet.has_header and lacking[0] and not lacking[1:].any():
        choices["take that row as the header"] = {"header": int(sheet.rows[0])}
    if any(fault.is_code for fault in faults):
        choices["play it as a number"] = insisting("code")
    raise Refusal(cause, choices)


def _without_rows(
    sheet: Sheet, lacking: Mask, options: Options, may_cut: bool
) -> dict[str, Change]:
    complete = np.flatnonzero(~lacking)
    count = len(complete)
    if may_cut and count and complete[-1] - complete[0] + 1 == count:
        first, last = sheet.rows[complete[[0, -1]]].tolist()
        span = {"start": first} if complete[0] else {}
        if last < sheet.rows[-1] or options.rows:
            span["rows"] = count
        return {f"read the complete rows, {first} to {last}": span}
    if 20 * count < len(lacking):  # So few rows would be another table.
        return {}
    return skipping(lacking)


def skipping(lacking: Mask) -> dict[str, Change]:
    """Return the choice of ``gaps=skip``."""
    purpose = f"leave out the {lacking.sum():,} incomplete of {len(lacking):,} rows"
    return {purpose: {"gaps": "skip"}}
