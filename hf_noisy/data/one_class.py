"""Texts with one class each."""

from collections.abc import Callable, Iterable, Sequence

from ..cells import name_key
from ..errors import InputError, quoted
from .class_names import ClassNames, not_classes
from .columns import Columns
from .examples import Examples, Label, LabelCell
from .table import Table, expected_names


class ClassifiedTexts(Examples):
    task = "sequence"

    @classmethod
    def _read_labels(cls, table: Table, columns: Columns, cells: Iterable[LabelCell]) -> tuple[list[str], list[Label]]:
        names, spellings = ClassNames(table, columns), []
        for place, _, cell in cells:
            if isinstance(cell, list | dict):
                raise InputError(
                    f"{table.where(place)}: the label is {quoted(cell)}, but a row can have only one class. For a "
                    "list, add --task multilabel or --task token."
                )
            spellings.append(names.add(cell, place))
        classes, ids = names.settle()
        return classes, [ids[spelling] for spelling in spellings]

    def check(self) -> None:
        table, columns = self.table, self.columns
        used = {name: count for name, count in self.class_counts().items() if count}
        labelled = sum(used.values())
        if name_key(columns.label) in map(name_key, used):
            row = self.labels.index([name_key(name) for name in self.classes].index(name_key(columns.label)))
            if name_key(self.texts[row]) == name_key(columns.text):
                raise InputError(f"{table.where(self.places[row])} repeats the header. Remove it.")
            if not expected_names(table.columns, Columns().header_names()):
                raise InputError(f"{table.name} seems to have no header. Add a first row such as: text,label")
        if (labelled >= 8 and len(used) == labelled) or (labelled >= 20 and len(used) > 0.6 * labelled):
            raise not_classes(table, columns, f"{len(used):,} different values in {labelled:,} rows")
        super().check()

    def parse(self, row: int, cell: str, class_id: Callable[[str], int]) -> Label:
        return class_id(cell)

    @classmethod
    def as_cell(cls, label: Label, classes: Sequence[str]) -> str:
        return classes[label]

    def confusions(self, suggested: Sequence[Label]) -> tuple[list[int], list[int]]:
        return self.labels, list(suggested)
