"""How classes were renamed, merged and dropped, so that a name of any age leads to today's class."""

import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..cells import as_name, name_key, sorted_names
from ..constants import IGNORE_INDEX, MAX_CLASS_NAME_LENGTH
from ..data.examples import Examples, digest, renumbered
from ..data.reading import open_table
from ..errors import InputError, quoted
from ..maths.spans import OUTSIDE, split_tag

# Each old name's new one, which is "" for a class that is dropped.
Step = Mapping[str, str]


def read_step(source: Any) -> dict[str, str]:
    """A table of `old` and `new`."""
    table, step = open_table(source, {"old", "new"}, "classmap"), dict[str, tuple[str, str]]()
    at = [
        table.columns.index(table.require(name, "A class map has the columns old and new.")) for name in ("old", "new")
    ]
    for place, cells in table.records():
        old, new = (as_name(cells[index]) for index in at)
        if not old or len(new) > MAX_CLASS_NAME_LENGTH:
            raise InputError(f"{table.where(place)}: give a class under old, and a short name or nothing under new.")
        if name_key(step.setdefault(name_key(old), (old, new))[1]) != name_key(new):
            raise InputError(
                f"{table.where(place)}: {quoted(old)} has two new names. A class map cannot split a class: keep one "
                "line, and review that class's rows."
            )
    if not step:
        raise InputError(f"{table.name} has no lines. Give it one for each class that is renamed, merged or dropped.")
    return dict(step.values())


def class_name(name: str, *, of_tag: bool) -> str:
    """The name by which a class map and a reviewer know a class. For a tag, that is its type."""
    return split_tag(name)[1] if of_tag else name


def class_names(name: str, *, of_tag: bool) -> list[str]:
    """The classes that such a name stands for."""
    return [f"B-{name}", f"I-{name}"] if of_tag else [name]


@dataclass(frozen=True)
class ClassMap:
    """The maps that were given over time, the oldest first. Each renames all of its classes at once."""

    steps: Sequence[Step] = ()

    def then(self, step: Step) -> Self:
        """With one more map, unless it is one of these."""
        return self if step in self.steps else replace(self, steps=(*self.steps, step))

    @cached_property
    def stamp(self) -> str:
        """Tells a later run which maps a sheet's labels have been through."""
        return f"map-{digest(list(self.steps))[:10]}" if self.steps else ""

    def since(self, stamp: str) -> "ClassMap":
        """The maps that labels with this stamp have yet to go through."""
        done = (count for count in range(len(self.steps) + 1) if ClassMap(self.steps[:count]).stamp == stamp)
        return ClassMap(self.steps[next(done, 0) :])

    @cached_property
    def _keyed(self) -> list[dict[str, str]]:
        return [{name_key(old): new for old, new in step.items()} for step in self.steps]

    @cached_property
    def new_names(self) -> set[str]:
        """The keys of the names that classes were given."""
        return {name_key(new) for step in self.steps for new in step.values()}

    def rename(self, name: str, *, of_tag: bool = False) -> str:
        """Today's name, or "" for a class that was dropped. The tags of a dropped type become `O`."""
        new = old = class_name(name, of_tag=of_tag)
        for step in self._keyed:
            new = step.get(name_key(new), new)
        return (name.removesuffix(old) + new if new else OUTSIDE) if of_tag else new

    def merges(self, name: str, classes: Sequence[str]) -> bool:
        """Whether the class of this old name may now hold another one too. `classes` are other old names."""
        new, others = name_key(self.rename(name)), {*map(name_key, classes), *(old for s in self._keyed for old in s)}
        return any(name_key(self.rename(other)) == new for other in others - {name_key(name)})

    def apply(self, examples: Examples) -> Examples:
        """The examples, in today's classes. A row whose one class was dropped loses its label, and is marked."""
        if self.steps and not examples.classes:
            raise InputError(f"--task {examples.task} has no classes to map. Leave out --class-map.")
        for step in self.steps:
            classes = [class_name(name, of_tag=examples.has_tags) for name in examples.classes]
            _check_spelling(step, classes, examples.table.name)
            if not _is_applied(step, classes):
                examples = _renamed(examples, ClassMap([step]))
        return examples


def _check_spelling(step: Step, classes: Sequence[str], file: str) -> None:
    """An old name may be gone from a file, or be only in another. One that is nearly an unmapped class is a slip."""
    named, own = set(map(name_key, [*step, *step.values()])), set(map(name_key, classes))
    unmapped = [name for name in classes if name_key(name) not in named]
    for old in step:
        if name_key(old) not in own and (close := get_close_matches(old, unmapped, n=1, cutoff=0.8)):
            warnings.warn(f"{file} has no class {quoted(old)} to map. Did you mean {quoted(close[0])}?", stacklevel=2)


def _is_applied(step: Step, classes: Sequence[str]) -> bool:
    """Whether a file has the new names already. It matters where those are old ones too, as in 2 → 1 and 3 → 2."""
    old, new, own = (set(map(name_key, names)) - {""} for names in (step, step.values(), classes))
    return bool(old - new) and own.isdisjoint(old - new) and new <= own


def _renamed(examples: Examples, class_map: ClassMap) -> Examples:
    renamed = [class_map.rename(name, of_tag=examples.has_tags) for name in examples.classes]
    spellings = {name_key(name): name for name, _ in Counter(filter(None, renamed)).most_common()[::-1]}
    classes = list(dict.fromkeys(spellings[name_key(name)] for name in renamed if name))
    classes = sorted_names(classes) if examples.classes == sorted_names(examples.classes) else classes
    ids = {name_key(name): index for index, name in enumerate(classes)}
    new_ids = [ids.get(name_key(name), IGNORE_INDEX) for name in renamed]
    labels = [renumbered(label, new_ids) for label in examples.labels]
    dropped = [
        was or new == IGNORE_INDEX != old
        for was, old, new in zip(examples.dropped or [False] * len(labels), examples.labels, labels, strict=True)
    ]
    if not classes:
        raise InputError(f"The class map drops every class of {examples.table.name}. Give some of them a new name.")
    if (votes := examples.votes) is not None:
        votes = votes.renumbered(new_ids, len(classes))
        votes = votes.only(~np.array(dropped)[votes.rows])
        labels = votes.labels(classes)
    return replace(examples, classes=classes, labels=labels, votes=votes, dropped=dropped if any(dropped) else None)
