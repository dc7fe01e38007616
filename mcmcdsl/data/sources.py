"""Turns whatever a user gives as `data` into sources that binding can read."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mcmcdsl.data import delimited, formats, tables
from mcmcdsl.data.cells import numbers
from mcmcdsl.data.fields import DataSource, Field, Group, Wanted, folded, quoted
from mcmcdsl.errors import DataError, UserError, suggestion

_TEXT = (".csv", ".tsv", ".txt", ".dat", ".tab")
_EXCEL = (".xlsx", ".xlsm")
_IMAGES = (".png", ".jpg", ".jpeg", ".tif", ".tiff")
_NAMED_READERS: dict[str, Callable[[Path, Wanted], list[Group]]] = {
    **dict.fromkeys(_TEXT, delimited.read_delimited),
    **dict.fromkeys(_EXCEL, formats.read_excel),
    ".json": formats.read_json,
    ".parquet": formats.read_parquet,
    ".npz": formats.read_npz,
}
_ARRAY_READERS: dict[str, Callable[[Path, int], Any]] = {
    ".npy": formats.load_npy,
    ".mtx": formats.load_matrix_market,
    **dict.fromkeys(_IMAGES, formats.load_image),
}
_SUFFIXES = (*_NAMED_READERS, *_ARRAY_READERS)
_OUR_OUTPUT = re.compile(rb'(\xef\xbb\xbf)?(chain_*,draw_*,|\{\s*"(sampler|parameters|mode)":)')


def open_sources(data: object) -> list[DataSource]:
    """Of None, a path, a mapping (whose values may be paths), a data frame, or a list of those."""
    if data is None:
        return []
    if isinstance(data, list | tuple):
        return [source for item in data for source in open_sources(item)]
    if isinstance(data, str | os.PathLike):
        return [partial(_read_file, _checked(Path(data)))]
    if hasattr(data, "columns"):
        return [lambda wanted: [formats.frame_group("the data frame", data)]]
    if isinstance(data, Mapping):
        files = {key: _checked(Path(value)) for key, value in data.items() if _is_path(value)}
        group = formats.mapping_group("the data", {key: data[key] for key in data if key not in files})
        return [lambda wanted: [group], *(partial(_read_as, key, path) for key, path in files.items())]
    raise DataError(
        f"data must be a path, a mapping, a data frame or a list of those, not {type(data).__name__}",
        fix='Give each array its name: data={"y": y}.',
    )


def files_of(data: object) -> tuple[str, ...]:
    """The real paths of the files that `open_sources` reads."""
    if isinstance(data, list | tuple):
        return tuple(file for item in data for file in files_of(item))
    if isinstance(data, Mapping):
        return files_of([value for value in data.values() if _is_path(value)])
    return (os.path.realpath(data),) if isinstance(data, str | os.PathLike) else ()


def data_beside(model: Path) -> Path | None:
    """The data file with the model's stem. Saved runs are not data, and a picture is the last resort."""
    spellings = (model.with_suffix(spelt) for suffix in _SUFFIXES for spelt in (suffix, suffix.upper()))
    found = {path.suffix.lower(): path for path in reversed(list(spellings)) if _may_be_data(path, model)}
    likely = [path for suffix, path in found.items() if suffix not in (*_IMAGES, ".txt")]
    candidates = sorted(likely or found.values())
    if len(candidates) > 1:
        listed = " and ".join(path.name for path in candidates)
        raise DataError(f"{listed} all lie beside {model.name}", fix="Choose with --data FILE.")
    return candidates[0] if candidates else None


def _may_be_data(path: Path, model: Path) -> bool:
    if path == model or not path.is_file():
        return False
    with _reading(path), path.open("rb") as file:
        start = file.read(100)
    return bool(start) and not _OUR_OUTPUT.match(start)


def _is_path(value: object) -> bool:
    return isinstance(value, os.PathLike) or (isinstance(value, str) and value.lower().endswith(_SUFFIXES))


def _checked(path: Path) -> Path:
    with _reading(path):
        if not path.exists():
            neighbours = [other.name for other in path.parent.glob("*")]
            raise DataError(f"the data file {path} does not exist", fix=suggestion(path.name, neighbours))
    if path.suffix.lower() not in _SUFFIXES:
        raise DataError(
            f"{path} is not a kind of data file that can be read",
            fix=f"Save it as one of {' '.join(_SUFFIXES)}",
        )
    return path


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Each library has exceptions of its own for a damaged file."""
    try:
        yield
    except UserError:
        raise
    except UnicodeDecodeError:
        raise DataError(
            f"{path} is not UTF-8 text", fix='Save it with the UTF-8 encoding (in Excel, "CSV UTF-8").'
        ) from None
    except Exception as error:
        raise DataError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error


def _read_file(path: Path, wanted: Wanted) -> list[Group]:
    """A file of named things. One that is a single array takes its name from the file's."""
    suffix = path.suffix.lower()
    with _reading(path):
        if suffix in _NAMED_READERS:
            return _NAMED_READERS[suffix](path, wanted)
        arrays = [key for key, want in wanted.items() if want.rank]
        key = arrays[0] if len(arrays) == 1 else path.stem
        cells = _ARRAY_READERS[suffix](path, wanted[key].rank if key in wanted else 2)
    return [Group(str(path), [Field(key, cells, str(path))])]


def _read_as(key: str, path: Path, wanted: Wanted) -> list[Group]:
    """The NAME=FILE form."""
    key = next((other for other, want in wanted.items() if want.name == key), key)
    if key not in wanted:
        raise DataError(
            f"{path} is given as {quoted(key)}, but the model reads no data of that name",
            fix=suggestion(key, wanted),
        )
    with _reading(path):
        return [Group(str(path), [replace(_one_array(key, path, {key: wanted[key]}), key=key)])]


def _one_array(key: str, path: Path, wanted: Wanted) -> Field:
    suffix, rank = path.suffix.lower(), wanted[key].rank
    if suffix in _ARRAY_READERS:
        return Field(key, _ARRAY_READERS[suffix](path, rank), str(path))
    if suffix in _TEXT and not (rank < 2 and delimited.has_column(path, wanted)):
        return delimited.read_delimited_grid(path, key, rank)
    if suffix in _EXCEL:
        (name, sheet), *others = formats.load_sheets(path).items()
        if not others and not (rank < 2 and tables.named(sheet[tables.find_header(sheet, wanted)], wanted)):
            return tables.read_grid(name, key, sheet, rank, tables.sheet_mark(sheet, otherwise="unknown"))

    groups = _NAMED_READERS[suffix](path, wanted)
    fields = [field for group in groups for field in group.fields]
    if len(groups) == 1 and groups[0].table and rank == 2:
        return Field(key, np.stack([numbers(field) for field in fields], axis=1), str(path), fields[0].rows)
    chosen = [field for field in fields if folded(field.key) == folded(key)] or fields
    if len(chosen) != 1:
        raise DataError(
            f"{path} holds {len(chosen)} arrays or columns, so it cannot stand for {quoted(key)}",
            fix=f'Give the file without a name, and choose in the model: data {key}: ... from "NAME".',
        )
    return chosen[0]
