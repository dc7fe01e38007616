"""CSV, TSV and their kin. Small files never load pandas; large regular ones are split by it."""

import codecs
import csv
import io
import re
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial, reduce
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from mcmcdsl.data import tables
from mcmcdsl.data.cells import MISSING, is_number, label
from mcmcdsl.data.fields import DecimalMark, Field, Group, NumberedCells, Wanted, folded
from mcmcdsl.errors import DataError

LARGE_BYTES = 1 << 21  # about where pandas repays the time of its import
_SEPARATORS = ",;\t| "
_HEAD_BYTES = 1 << 20
_BLOCK_BYTES = 1 << 17  # stays in the processor's cache


def read_delimited(path: Path, wanted: Wanted) -> list[Group]:
    heads = _heads(path)
    separator = max(heads, key=lambda separator: _fitness(separator, heads[separator], wanted))
    mark = _mark(separator, heads[separator])
    large = path.stat().st_size > LARGE_BYTES and mark != separator
    group = _read_regular(path, separator, heads[separator], wanted, mark) if large else None
    return [group or tables.read_table(str(path), _sheet(path, separator), wanted, mark)]


def read_delimited_grid(path: Path, key: str, rank: int) -> Field:
    heads = _heads(path)

    def fitness(separator: str) -> tuple[float, bool, int]:
        """The right separator leaves numbers. A vector's commas are decimal if some row has none."""
        rows = [row for row in heads[separator] if tables.filled(row)]
        last = [cell for row in rows[-1:] for cell in row if cell.strip()]
        regular = rank < 2 and len(set(map(len, rows))) == 1
        return sum(map(is_number, last)) / max(1, len(last)), regular, len(last)

    separator = max(heads, key=fitness)
    sheet = _sheet(path, separator)
    return tables.read_grid(str(path), key, sheet, rank, _mark(separator, sheet))


def has_column(path: Path, wanted: Wanted) -> bool:
    return any(tables.named(row, wanted) for head in _heads(path).values() for row in head)


def _rows(file: BinaryIO, separator: str, strict: bool) -> Iterator[list[str]]:
    with io.TextIOWrapper(file, "utf-8-sig", newline="") as text:
        lines = map(str.strip, text) if separator == " " else text
        yield from csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _heads(path: Path) -> dict[str, list[list[str]]]:
    """The first rows, as each separator would split them."""
    with path.open("rb") as file:
        start = file.read(_HEAD_BYTES)
    if not start.removeprefix(codecs.BOM_UTF8).strip():
        raise DataError(f"{path} is empty")
    heads = {}
    for separator in _SEPARATORS:
        if separator in ",;" or separator.encode() in start:
            with path.open("rb") as file:
                try:
                    heads[separator] = list(islice(_rows(file, separator, strict=False), tables.HEAD_ROWS))
                except csv.Error:  # a cell of more than 128 KB: not this separator
                    heads[separator] = [[]]
    return heads


def _fitness(separator: str, head: list[list[str]], wanted: Wanted) -> tuple[int, bool, bool, int]:
    """The right separator shows the model's names, and splits the rows as it splits the header."""
    top = tables.find_header(head, wanted)
    width = len(head[top])
    body = [len(row) for row in head[top + 1 :] if row]
    regular = body.count(width) >= 0.9 * len(body)
    return tables.named(head[top], wanted), width > 1 and separator != " ", regular, width


def _mark(separator: str, head: list[list[str]]) -> DecimalMark:
    """Semicolons, and numbers such as 1,234, come from both conventions."""
    doubtful = separator == ";" or any("," in cell and is_number(cell) for row in head for cell in row)
    return tables.sheet_mark(head, otherwise="unknown" if doubtful else ".")


def _sheet(path: Path, separator: str) -> list[list[str]]:
    sheet: list[list[str]] = []
    # Spaces after a closing quote are harmless, but a strict reader refuses them.
    content = re.sub(rb'" +(?=[,;\t|\r\n]|\Z)', b'"', path.read_bytes())
    try:
        sheet.extend(_rows(io.BytesIO(content), separator, strict=True))
    except csv.Error as error:
        raise DataError(
            f"row {len(sheet) + 1} of {path} cannot be split into cells: {error}",
            fix="Look there for a quotation mark that is never closed.",
        ) from None
    return sheet


def _read_regular(
    path: Path, separator: str, head: list[list[str]], wanted: Wanted, mark: DecimalMark
) -> Group | None:
    """The table as pandas splits it, or None if some row is blank, short or long, and needs a closer look."""
    top = tables.find_header(head, wanted)
    header, width = tables.header_names(head[top]), len(head[top])
    labelled = {folded(key) for key, want in wanted.items() if want.labels}
    texts = [k for k, key in enumerate(header) if folded(key) in labelled]
    options = {
        "sep": separator,
        "skiprows": top + 1,
        "names": range(width),
        "index_col": False,
        "decimal": "," if mark == "," else ".",
        "keep_default_na": False,
        "na_values": MISSING,
        "skip_blank_lines": False,
    }
    with path.open("rb") as file:
        padded = separator == " " or f"{separator} ".encode() in file.read(_BLOCK_BYTES)
    if mark == "unknown" and b"." in path.read_bytes():
        return None
    # pandas is quickest on words if it finds that out itself. It must not take labels for numbers.
    words = [k for k in texts if any(_is_word(cell) for row in head[top + 1 :] for cell in row[k : k + 1])]
    in_head = sum(len(row[1:]) for row in head[: top + 1])
    # Skipping spaces slows pandas, so it is done only at need.
    for skipping in (True,) if padded else (False, True):
        read = partial(_split, path, skipinitialspace=skipping, **options)
        frame = read(dtype={k: "category" for k in texts if k not in words} or None)
        if frame is not None and any(frame[k].dtype != "str" for k in words):
            frame = read(dtype=dict.fromkeys(texts, "category"))
        if frame is None:
            continue
        with ThreadPoolExecutor(1) as aside:
            regular = aside.submit(_is_regular, path, separator, frame, len(header), in_head)
            columns = [
                NumberedCells(*frame[k].array.factorize()) if k in words else frame[k].array
                for k in range(len(header))
            ]
        if skipping or not any(map(_has_padded_text, columns)):
            rows = range(top + 2, top + 2 + len(frame))
            return tables.table_group(str(path), header, columns, rows, mark) if regular.result() else None
    return None


def _split(path: Path, **options: Any) -> Any:
    """A frame, or None if a row is too long."""
    import pandas

    with path.open("rb") as file:
        file.seek(-min(3, path.stat().st_size), io.SEEK_END)
        ends_blank = file.read().endswith((b"\n\n", b"\n\r\n"))
    source = io.BytesIO(path.read_bytes().rstrip(b"\r\n")) if ends_blank else path
    with (
        suppress(pandas.errors.ParserError, pandas.errors.ParserWarning),
        warnings.catch_warnings(action="error", category=pandas.errors.ParserWarning),
    ):
        warnings.simplefilter("ignore", pandas.errors.DtypeWarning)
        return pandas.read_csv(source, **options)
    return None


def _is_regular(path: Path, separator: str, frame: Any, named: int, separators_in_head: int) -> bool:
    """Whether no row is blank or short, and only the named columns hold anything."""
    *others, last = absent = [column.isna().to_numpy() for _, column in frame.items()]
    if not all(each.all() for each in absent[named:]):
        return False
    if not last.any():
        return True
    if reduce(np.logical_and, others, last).any():
        return False
    return _count(path, separator) == separators_in_head + len(frame) * len(others)


def _is_word(cell: str) -> bool:
    return label(cell) is not None and not is_number(cell)


def _has_padded_text(column: Any) -> bool:
    import pandas

    distinct = column.distinct if isinstance(column, NumberedCells) else getattr(column, "categories", column)
    texts = pandas.Index(distinct, copy=False)
    return texts.dtype.kind == "O" and bool(texts.astype(str).str.startswith(" ").any())


def _count(path: Path, character: str) -> int:
    """A third of the time of `bytes.count`."""
    with path.open("rb") as file:
        blocks = iter(lambda: file.read(_BLOCK_BYTES), b"")
        return sum(int(np.count_nonzero(np.frombuffer(each, np.uint8) == ord(character))) for each in blocks)
