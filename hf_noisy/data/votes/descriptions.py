"""The list of classes, and what each means in the user's words."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ...cells import as_name, name_key
from ...errors import InputError, did_you_mean, listing, quoted
from ...maths.spans import OUTSIDE, split_tag
from ..examples import Examples, class_ids
from ..reading import open_table
from .rules import column_among


def read_classes(source: Any) -> dict[str, str]:
    """Each class's description, which may be empty, from a table of `class` and perhaps `description`."""
    table = open_table(source, {"class", "description"}, "classes")
    class_at = column_among(table, ("class", "label", "name"))
    text_at = column_among(table, ("description", "definition"))
    if class_at is None:
        raise InputError(f"{table.name} has the columns {listing(table.columns)}. It needs 'class' and 'description'.")
    names, descriptions = dict[str, str](), dict[str, str]()
    for place, cells in table.records():
        name = names.setdefault(name_key(cells[class_at]), as_name(cells[class_at]))
        text = "" if text_at is None else as_name(cells[text_at])
        if not name:
            raise InputError(f"{table.where(place)}: the class has no name. Give it one, or remove the line.")
        if text and descriptions.get(name, "") not in ("", text):
            raise InputError(f"{table.where(place)}: the class {quoted(name)} is described twice. Remove one.")
        descriptions[name] = text or descriptions.get(name, "")
    if not descriptions:
        raise InputError(f"{table.name} lists no class. Give it a line for each.")
    return descriptions


def with_descriptions(examples: Examples, source: Any) -> Examples:
    """The examples, with any list of classes and their descriptions. A label that is not on that list is refused."""
    if source is None:
        return examples
    # For tags, the list has the types of entity.
    own = [split_tag(name)[1] or OUTSIDE if examples.has_tags else name for name in examples.classes]
    spelled = {name_key(name): name for name in own}
    classes = {spelled.get(name_key(name), name): text for name, text in read_classes(source).items()}
    permitted = {*classes, OUTSIDE} if examples.has_tags else {*classes}
    unlisted = {index for index, name in enumerate(examples.classes) if permitted.isdisjoint([name, own[index]])}
    for row, index in _uses(examples) if unlisted else ():
        if index in unlisted:
            raise InputError(
                f"{examples.table.where(examples.places[row])}: the label {quoted(own[index])} is not among "
                f"--classes, which has {listing(classes)}.{did_you_mean(own[index], classes)} Correct the label, or "
                "add the class to that list."
            )
    described = {name: text for name, text in classes.items() if text}
    return replace(examples, descriptions=described or None, listed=list(classes))


def _uses(examples: Examples) -> Iterator[tuple[int, int]]:
    """Each row with each class that its label or one of its votes names."""
    yield from ((row, index) for row, label in enumerate(examples.labels) for index in class_ids(label))
    if examples.votes is not None:
        rows, named = examples.votes.named()
        yield from zip(rows.tolist(), named.tolist(), strict=True)
