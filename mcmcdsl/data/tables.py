"""Finds the table in a sheet of cells: its header, its rows, and what is not data."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mcmcdsl.data.cells import decimal_mark, is_number, label
from mcmcdsl.data.fields import DecimalMark, Field, Group, RowNumbers, Wanted, folded, quoted
from mcmcdsl.errors import DataError
from mcmcdsl.target import Ints

Row = Sequence[Any]

HEAD_ROWS = 200  # where the header, the separator and the decimal mark are looked for
_TOTALS = {"total", "totals", "grand total", "sum", "average", "totale", "totaal", "summe", "gesamt", "合計"}


def filled(row: Row) -> int:
    """How many of a row's cells are not blank."""
    return sum(cell is not None and bool(str(cell).strip()) for cell in row)


def named(row: Row, wanted: Wanted) -> int:
    """How many of the model's names a row holds."""
    return len(_folded_cells(row) & set(map(folded, wanted)))


def _folded_cells(row: Row) -> set[str]:
    return {folded(str(cell)) for cell in row}


def find_header(sheet: Sequence[Row], wanted: Wanted) -> int:
    """The row with most of the model's names, or else the first wide row. Titles lie above it."""
    head = sheet[:HEAD_ROWS]
    names = set(map(folded, wanted))
    matches = [len(names & _folded_cells(row)) for row in head]
    most = max(matches)
    best = [k for k, count in enumerate(matches) if count == most]
    widest = max(filled(head[k]) for k in best)
    return next(k for k in best if filled(head[k]) >= min(widest, max(2, 0.7 * widest)))


def sheet_mark(sheet: Sequence[Row], otherwise: DecimalMark) -> DecimalMark:
    return decimal_mark((cell for row in sheet[:HEAD_ROWS] for cell in row[:50]), otherwise)


def read_table(name: str, sheet: Sequence[Row], wanted: Wanted, mark: DecimalMark) -> Group:
    """A table with a header, from rows that count from 1."""
    top = find_header(sheet, wanted)
    header = header_names(sheet[top])
    if not named(header, wanted):
        return table_group(name, header, [[]] * len(header), np.arange(0), mark)
    numbers, cells = _body(name, sheet, top + 1, len(header))
    return table_group(name, header, list(cells.T), numbers, mark)


def header_names(row: Row) -> list[str]:
    names = ["" if cell is None else str(cell).strip() for cell in row]
    while names and not names[-1]:
        names.pop()
    return names


def table_group(
    name: str, header: list[str], columns: Sequence[Any], rows: RowNumbers, mark: DecimalMark
) -> Group:
    for column in columns if len(rows) > 2 else ():
        last = column[-1]
        if (
            isinstance(last, str)
            and folded(last).strip(":") in _TOTALS
            and (np.asarray(column) == last).sum() == 1
        ):
            raise DataError(
                f"row {rows[-1]} of {name} is marked {quoted(last)}, so it looks like totals, not data",
                fix="Delete the row; or, if it is data, change that cell.",
            )
    fields = [
        Field(key, column, f"column {quoted(key)} of {name}", rows, mark, private=True)
        for key, column in zip(header, columns, strict=True)
        if key
    ]
    return Group(name, fields, table=True)


def read_grid(name: str, key: str, sheet: Sequence[Row], rank: int, mark: DecimalMark) -> Field:
    """A sheet that is one array. Rows of text above the numbers are titles or a header."""
    top = next((k for k, row in enumerate(sheet[:HEAD_ROWS]) if _starts_grid(row)), 0)
    while (
        top and filled(sheet[top - 1]) == filled(sheet[top]) and any(map(_is_meant_as_number, sheet[top - 1]))
    ):
        top -= 1  # not a header, but a row with a cell that cannot be read
    numbers, cells = _body(name, sheet, top, len(sheet[top]))
    while cells.shape[1] > 1 and not filled(list(cells[:, -1])):
        cells = cells[:, :-1]
    if top and len(sheet[top - 1]) > 1 and filled(sheet[top - 1]) and not filled(sheet[top - 1][:1]):
        cells = cells[:, 1:]  # a blank corner stands above row names
    counting = [str(k) for k in range(cells.shape[1])]
    if len(cells) > 1 and [cell for cell in cells[0] if cell] == counting and "." in str(cells[1]):
        raise DataError(
            f"row {numbers[0]} of {name} counts up from 0, so it may be a header, or data",
            fix="Delete the row, or put a header of names above it.",
        )
    if rank < 2 and cells.shape[0] == 1:
        return Field(key, cells[0], name, decimal=mark)
    return Field(key, cells[:, 0] if rank < 2 and cells.shape[1] == 1 else cells, name, numbers, mark)


def _starts_grid(row: Row) -> bool:
    """Whether a row has numbers or marks of missing cells, and no other text."""
    return bool(filled(row)) and all(is_number(cell) or label(cell) is None for cell in row)


def _is_meant_as_number(cell: object) -> bool:
    text = str(cell).lower().strip("()+-%$€£ ")
    return is_number(text) or text in ("inf", "infinity") or (text.startswith("#") and text[-1] in "!?")


def _body(name: str, sheet: Sequence[Row], start: int, width: int) -> tuple[Ints, np.ndarray]:
    """The rows from `start` that are not blank, with their numbers."""
    numbers, kept = [], []
    for number, row in enumerate(sheet[start:], start + 1):
        first = row[0] if row else None
        if not (isinstance(first, str) and first.strip()) and not filled(row):
            continue
        if len(row) < width or (len(row) > width and filled(row[width:])):
            raise DataError(
                f"row {number} of {name} has {len(row)} cell(s), but the table has {width} column(s)",
                fix="Delete notes below the table, give every column a name, and put quotes round "
                "cells that hold the separator, such as numbers with a decimal comma.",
            )
        numbers.append(number)
        kept.append(row[:width])
    return np.array(numbers, dtype=np.int64), np.array(kept, dtype=object).reshape(len(kept), width)
