"""Which samples the inspector shows."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError

from dali_lab.preview.process.job_builder import Selection
from dali_lab.runtime.data.dataset import Dataset
from dali_lab.runtime.errors import LabError, did_you_mean
from dali_lab.runtime.validation import complaint

_Whole = Annotated[int, Field(ge=0, lt=2**53)]


@dataclass(frozen=True)
class Sampling:
    start: _Whole = 0
    size: Annotated[int, Field(ge=1, le=64)] = 8
    seed: _Whole = 0
    epoch: _Whole = 0
    pinned: tuple[_Whole, ...] = ()
    picked: tuple[_Whole, ...] = ()
    """The records to page through, such as those selected in the audit. Empty for all."""
    focus: _Whole | None = None
    """The sample that nodes show as their thumbnail."""

    def changed(self, **changes: Any) -> "Sampling":
        try:
            return _ADAPTER.validate_python({**vars(self), **changes})
        except ValidationError as error:
            raise LabError(complaint(error)) from None

    def within(self, data: Dataset | None) -> "Sampling":
        """Without the records that the data does not have."""
        if data is None:
            return self
        pinned, picked = (
            tuple(i for i in ids if i < len(data)) for ids in (self.pinned, self.picked)
        )
        start = self.start if self.start < (len(picked) or len(data)) else 0
        return replace(self, start=start, pinned=pinned, picked=picked)

    def indices(self, data: Dataset | None) -> list[int]:
        pool = self.picked or range(len(data) if data else self.start + self.size)
        return list(dict.fromkeys([*self.pinned, *pool[self.start : self.start + self.size]]))

    def selection(self, data: Dataset | None) -> Selection:
        """Without a data set the first batch is left to the preview: a source may end early."""
        default = data is None and self == Sampling(
            seed=self.seed, epoch=self.epoch, focus=self.focus
        )
        return Selection(None if default else self.indices(data), self.seed, self.epoch)

    def jumped(self, data: Dataset | None, query: str) -> "Sampling":
        """To an index, or to the first file whose name is or contains the query."""
        query, files = query.strip(), data.files if data else []
        if query.isdecimal() and (data is None or int(query) < len(data)):
            found = [int(query)]
        else:
            found = [i for i, file in enumerate(files) if query.lower() in file.lower()]
            found.sort(key=lambda index: files[index] != query)
        if not found:
            known = did_you_mean(query, files[:5000]) or f" There are {len(files):,}, from 0."
            raise LabError(f"No sample has the index or file name {query!r}.{known}")
        return self.changed(start=found[0], focus=found[0], picked=())


_ADAPTER = TypeAdapter(Sampling)
