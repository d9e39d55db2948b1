"""What a derived table does to the rows of a store, each time that they are read."""

from ..columns import Columns
from ..plan.schedule import Numbers


class Change:
    sources: Numbers | None = None
    """For each row that it gives, the rows that it is made of, as [rows, any number]. None if each
    row stays in its place."""

    def needs(self, fields: set[str]) -> set[str]:
        """What has to be read of the source rows, to give these fields."""
        return fields

    def __call__(self, columns: Columns, rows: Numbers) -> Columns:
        """The columns of these rows of its own, from those of their source rows in turn."""
        raise NotImplementedError
