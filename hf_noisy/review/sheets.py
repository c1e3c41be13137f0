"""Review sheets as spreadsheets, and the way in to every format."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..cells import as_mark, as_name, as_text, is_unsure, name_key
from ..constants import NOT_CHECKED, RIGHT, WRONG
from ..data.reading import open_table
from ..data.table import column_key
from ..data.writing import write_table
from ..errors import InputError, quoted
from ..files import check_format_version, check_new_file
from ..labels.line import SHOWN_CHARACTERS, Line
from ..tasks import Task
from . import label_studio

_REQUIRED = ("row", "text", "label", "is_correct", "corrected_label")
# Version 2 added "can't tell" and `drawn_after`, and keeps the line breaks in a correction. Version 3 added "drop",
# "new class", the reviewer and `drawn_from`.
FORMAT_VERSION = 3
DROP, NEW_CLASS = "drop", "new class"
_DROPS = re.compile(r"drop(ped| (this |the )?row)?|junk|out of scope")
_NEW_CLASSES = re.compile(r"(a )?new([ _-]class)?")


def check_new_sheet(path: Path, task: Task) -> None:
    if path.suffix.lower() == ".json" and task.editor != "choice":
        raise InputError("Label Studio tasks are written only for one class per row. Give a .xlsx or .csv sheet.")
    if path.suffix.lower() not in (".xlsx", ".csv", ".json"):
        raise InputError(f"{path} must end in .xlsx, .csv, or .json for Label Studio.")
    check_new_file(path)
    if path.suffix.lower() == ".json":
        check_new_file(label_studio.config_path(path))


def write_sheet(
    path: Path,
    lines: Sequence[Line],
    classes: Sequence[str],
    how_to_correct: str = "give the right class",
    descriptions: Mapping[str, str] | None = None,
) -> None:
    """`classes` are those to pick from; there are none where a label is written out.

    A workbook's instructions say `how_to_correct` a label, and list the classes' `descriptions`.
    """
    columns, rows = as_table(lines)
    records = [dict(zip(columns, cells, strict=True)) for cells in rows]
    if path.suffix.lower() == ".json":
        label_studio.write_tasks(path, records, classes)
    elif path.suffix.lower() == ".xlsx":
        from .workbook import write_workbook

        write_workbook(path, records, classes, how_to_correct, descriptions or {})
    else:
        write_table(path, columns, rows)


def as_table(lines: Sequence[Line]) -> tuple[list[str], list[list[Any]]]:
    """A sheet's columns and rows."""
    records = [_as_record(line) for line in lines]
    columns = list(dict.fromkeys(name for record in (max(records, key=len), *records) for name in record))
    return columns, [[record.get(name) for name in columns] for record in records]


def read_sheet(source: Any, id_column: str | None = None) -> list[Line]:
    """Every line of a sheet, answered or not. `id_column` is looked for as well as our own `id`."""
    is_json = (
        isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".json" and Path(source).is_file()
    )
    records = label_studio.read_export(Path(source)) if is_json else None
    if records is None:
        table = open_table(source, _REQUIRED, "review")
        fix = f"A review sheet has the columns {', '.join(_REQUIRED)}."
        if not (table.find("is_correct") or table.find("corrected_label")):
            table.require("is_correct", fix)
        if not (id_column and (table.find("id") or table.find(id_column))):
            table.require("text", fix)
        keys = [column_key(column) for column in table.columns]
        records = [(table.where(place), dict(zip(keys, cells, strict=True))) for place, cells in table.records()]
    return [as_line(record, where, id_column) for where, record in records]


def _as_record(line: Line) -> dict[str, Any]:
    return {
        "row": line.row,
        "text": line.text[:SHOWN_CHARACTERS],
        **({} if line.text_pair is None else {"text_pair": line.text_pair[:SHOWN_CHARACTERS]}),
        "label": line.label,
        "is_correct": _verdict(line),
        "corrected_label": line.correction or None,
        "suggested_label": line.suggestion[:SHOWN_CHARACTERS],
        **{f"alternative_{number}": name for number, name in enumerate(line.alternatives, 1)},
        **({} if line.votes is None else {"votes": line.votes[:SHOWN_CHARACTERS]}),
        **({} if line.suspect is None else {"suspect": line.suspect[:SHOWN_CHARACTERS]}),
        **({} if line.id is None else {"id": line.id}),
        "reviewer": line.reviewer or None,
        **({"answered_at": line.time} if line.time else {}),
        "drawn": line.drawn,
        "drawn_after": line.drawn_after if line.drawn_after >= 0 else None,
        "drawn_from": line.drawn_from or None,
        **({"class_map": line.class_map} if line.class_map or line.time else {}),
        **({} if line.entry is None else {"entry": line.entry}),
        "format_version": FORMAT_VERSION,
    }


def _verdict(line: Line) -> str | None:
    special = {"can't tell": line.unsure, DROP: line.dropped, NEW_CLASS: line.new_class}
    return next((word for word, applies in special.items() if applies), {RIGHT: "yes", WRONG: "no"}.get(line.mark))


def as_line(record: Mapping[str, Any], where: str, id_column: str | None = None) -> Line:
    """A line from cells under the sheet's column names."""

    def number(name: str) -> int | None:
        value = name_key(record.get(name)).replace(",", "").replace(" ", "")
        if value and not value.isdecimal():
            raise InputError(f"{where}: {name} is {quoted(record[name])}. Restore the number, or leave it blank.")
        return int(value) if value else None

    version = number("format_version") or 1
    check_format_version(where, version, FORMAT_VERSION)
    row, drawn_after, correction = number("row"), number("drawn_after"), record.get("corrected_label")
    where = where if row is None else f"{where} (training row {row})"
    correction = as_name(correction) if version == 1 else as_text(correction).strip()
    verdict, label, time = record.get("is_correct"), as_name(record.get("label")), as_name(record.get("answered_at"))
    dropped, new_class = (bool(words.fullmatch(name_key(verdict))) for words in (_DROPS, _NEW_CLASSES))
    if new_class and not correction:
        raise InputError(f"{where}: is_correct says new class. Write its name under corrected_label.")
    if dropped and correction:
        raise InputError(f"{where}: is_correct says drop, and there is a corrected_label. Clear one of them.")
    return Line(
        row=row,
        text=as_text(record.get("text")),
        label=label,
        mark=WRONG if new_class and label else NOT_CHECKED if dropped or new_class else as_mark(verdict, where),
        correction=correction,
        suggestion=as_name(record.get("suggested_label")),
        text_pair=as_text(record["text_pair"]) if "text_pair" in record else None,
        id=as_name(record.get(column_key(id_column or "id"), record.get("id"))) or None,
        unsure=is_unsure(verdict) and not correction,
        dropped=dropped,
        new_class=new_class,
        reviewer=as_name(record.get("reviewer")),
        # Times are compared as text, so one in another form counts as not known.
        time=time if re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:]{8}\+00:00", time) else "",
        drawn=name_key(record.get("drawn")),
        drawn_after=-1 if drawn_after is None else drawn_after,
        drawn_from=name_key(record.get("drawn_from")),
        class_map=name_key(record.get("class_map")),
        entry=number("entry") if version > 2 else None,
        where=where,
        suspect=as_text(record["suspect"]) if "suspect" in record else None,
    )
