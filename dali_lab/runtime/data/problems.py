"""Scanning a whole data set for faults."""

import re
from collections.abc import Sequence

from .readers.reader import Reader
from .storage.files import Problem
from .storage.locate import loose_name
from .storage.parallel import with_progress


def find_problems(records: Reader, rows: Sequence[int] | None = None) -> list[Problem]:
    """Of these entries, or of all. A place with a fatal fault gets no lesser one."""
    problems = [*records.set_problems, *records.unread]
    rows = range(len(records.names)) if rows is None else rows
    checked = records.for_each(records.check, rows)
    for found in with_progress(checked, "Checking", total=len(rows), unit=" images"):
        fatal = {problem.place for problem in found if problem.fatal}
        problems += [problem for problem in found if problem.fatal or problem.place not in fatal]
    return problems + _similar_classes(records)


def _similar_classes(records: Reader) -> list[Problem]:
    """Names that differ only in case, spacing or punctuation are likely one class."""
    first: dict[str, str] = {}
    problems = []
    for name in records.classes.values():
        similar = first.setdefault(re.sub(r"[\s_.-]", "", loose_name(name)), name)
        if similar != name and not re.search(r"\d", name) and len(name) > 1:
            file = str(records.sources[0]) if records.sources else "records"
            message = f"{similar!r} and {name!r} are read as two classes"
            problems.append(Problem(file, "", message, fatal=False))
    return problems
