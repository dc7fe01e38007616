"""Finds the field that each declaration reads."""

from collections.abc import Sequence
from dataclasses import dataclass

from mcmcdsl.data.declarations import Declaration
from mcmcdsl.data.fields import DataSource, Field, Group, Want, folded, quoted
from mcmcdsl.errors import DataError, suggestion

_MOST_LISTED = 12


@dataclass(frozen=True, eq=False)
class Found:
    field: Field
    group: Group | None = None  # None for a setting, and for a value written in the model


class Catalogue:
    """All the fields of all the sources."""

    def __init__(
        self, declarations: Sequence[Declaration], sizes: Sequence[str], sources: Sequence[DataSource]
    ) -> None:
        self._declarations = [declaration for declaration in declarations if not declaration.constant]
        self._wanted = dict.fromkeys(sizes, Want(0)) | {
            declaration.key: Want(len(declaration.axes), declaration.kind == "category", declaration.name)
            for declaration in self._declarations
        }
        self.groups = [group for source in sources if self._wanted for group in source(self._wanted)]

    def matches(self, key: str) -> list[Found]:
        """Exact matches, or failing those in a table, headers that differ by case or spaces."""
        found = []
        for group in self.groups:
            fields = [field for field in group.fields if field.key == key]
            if not fields and group.table:
                spare = (field for field in group.fields if not self._claimed(field.key))
                fields = [field for field in spare if folded(field.key) == folded(key)]
            found += [Found(field, group) for field in fields]
        return found

    def find(self, declaration: Declaration) -> Found:
        found = self.matches(declaration.key)
        if not found:
            raise self._absent(declaration)
        if len(found) > 1 and declaration.kind == "category" and declaration.axes:
            found = self._among_tables(declaration, found)
        if len(found) > 1:
            raise DataError(
                f"`{declaration.name}` is given twice: as {found[0].field.origin}, "
                f"and as {found[1].field.origin}",
                fix="Remove or rename one of them.",
            )
        return found[0]

    def _claimed(self, key: str) -> bool:
        return any(declaration.key == key for declaration in self._declarations)

    def _among_tables(self, declaration: Declaration, found: list[Found]) -> list[Found]:
        """A column of labels may be in two tables. It is read beside the columns of its own length."""

        def holders(axis: int | str | None) -> set[int]:
            others = (other for other in self._declarations if other.axes[:1] == (axis,))
            matches = [self.matches(other.key) for other in others]
            return {id(only[0].group) for only in matches if len(only) == 1}

        alike, per_label = holders(declaration.axes[0]), holders(declaration.largest)
        return (
            [one for one in found if id(one.group) in alike]
            or [one for one in found if id(one.group) not in per_label]
            or found
        )

    def _absent(self, declaration: Declaration) -> DataError:
        name, key = declaration.name, declaration.key
        ways = "--data FILE" if declaration.axes else f"--data FILE, or --set {name}=VALUE"
        if not self.groups:
            return DataError(
                f"`{name}` is declared as data, but no data was given",
                fix=f"Give it with {ways} (in Python, data=...).",
            )
        keys = [field.key for group in self.groups for field in group.fields]
        listed = ", ".join(map(quoted, keys[:_MOST_LISTED])) + (", ..." if len(keys) > _MOST_LISTED else "")
        places = " or ".join(dict.fromkeys(group.name for group in self.groups))
        hint = suggestion(key, (other for other in keys if not self._claimed(other)))
        return DataError(
            f"there is no {quoted(key)} in {places}" + (f"; found {listed}" if keys else ""),
            fix=f'{hint} Read another name with `from "NAME"`, or add {ways}; '
            f"for a file that is one array, --data {name}=FILE.".lstrip(),
        )
