"""Putting definitions before their uses, where the text gives them later: priors, and sizes."""

from collections.abc import Sequence

from mcmcdsl.symbolic.nodes import Array
from mcmcdsl.symbolic.statements import Statement, arrays_read, arrays_written
from mcmcdsl.symbolic.trees import facts


def in_dependency_order(statements: Sequence[Statement], gathered: set[Array]) -> list[Statement]:
    """A statement follows the earlier writers of what it reads, and all writers of what is `gathered`.

    In a cycle the written order stands, and the checks on the data judge it element by element.
    """
    writes = [arrays_written([statement]) for statement in statements]
    reads = [arrays_read([statement]) for statement in statements]
    writers: dict[Array, list[int]] = {}
    for position, arrays in enumerate(writes):
        for array in arrays:
            writers.setdefault(array, []).append(position)

    def needs(position: int) -> list[int]:
        sizes = {
            a
            for array in reads[position] | writes[position]
            for size in array.shape
            for a in facts(size).arrays
        }
        earlier = {
            other for array in reads[position] | writes[position] | sizes for other in writers.get(array, ())
        }
        found = {other for other in earlier if other < position}
        for array in (reads[position] | sizes) & gathered:
            recurrent = array in writes[position]
            found |= {other for other in writers.get(array, ()) if not (recurrent and array in reads[other])}
        return sorted(found - {position})

    order: list[int] = []
    seen: set[int] = set()

    def visit(position: int) -> None:
        if position not in seen:
            seen.add(position)
            for other in needs(position):
                visit(other)
            order.append(position)

    for position in range(len(statements)):
        visit(position)
    return [statements[position] for position in order]
