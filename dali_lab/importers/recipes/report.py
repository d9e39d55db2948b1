"""How faithfully each part of a recipe was translated."""

from typing import Literal, NamedTuple

Status = Literal["exact", "approximate", "unsupported"]


class Row(NamedTuple):
    transform: str
    status: Status
    detail: str


class Report(tuple[Row, ...]):
    """One row for each transform, in order. Prints as a table."""

    def __repr__(self) -> str:
        width = max((len(row.transform) for row in self), default=0)
        lines = (f"{row.transform:{width}}  {row.status:11}  {row.detail}" for row in self)
        return "\n".join(line.rstrip() for line in lines)


def graded(transform: str, differences: list[str]) -> Row:
    return Row(transform, "approximate" if differences else "exact", "; ".join(differences))
