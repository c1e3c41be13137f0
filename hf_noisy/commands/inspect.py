"""Show what is read from a file."""

import json
from dataclasses import dataclass
from typing import Any

from ..data.config import TableConfig
from ..data.loading import read_examples
from ..data.table import Table, is_empty
from ..data.votes.summary import describe_votes, source_facts, vote_facts
from ..errors import printable
from ..flags import REQUIRED, option
from ..output.console import say, tell
from ..run.data_config import FILE_HELP, TaskConfig


@dataclass(frozen=True, kw_only=True)
class InspectConfig(TaskConfig, TableConfig):
    data: str = option(REQUIRED, FILE_HELP, positional=True, metavar="FILE")
    json: bool = option(False, "print JSON")


def _answered_rows(table: Table) -> int:
    at = [
        table.columns.index(name) for name in (table.layout.marks, table.layout.corrections) if name in table.columns
    ]
    return sum(not is_empty(cells[index] for index in at) for _, cells in table.records()) if at else 0


def main(config: InspectConfig) -> None:
    examples = read_examples(config.data, config.task_facts.examples, config)
    layout = "; ".join(examples.table.layout.names)
    first = [{"text": text, "label": examples.label_name(row)} for row, text in enumerate(examples.texts[:5])]
    found: dict[str, Any] = {
        **({"layout": layout} if layout else {}),
        "rows": len(examples),
        "text_column": examples.columns.text,
        "label_column": examples.columns.label,
        "classes": examples.class_counts(),
        "unlabelled_rows": len(examples) - examples.labelled_count,
        "examples": first,
        **({} if examples.votes is None else {"votes": vote_facts(examples.votes) | source_facts(examples.votes)}),
        **({"answered_rows": answered} if (answered := _answered_rows(examples.table)) else {}),
    }
    if config.json:
        print(json.dumps(found, indent=2))
        return
    tell("Layout", layout or "a plain table")
    tell("Rows", f"{found['rows']:,}, of which {found['unlabelled_rows']:,} have no label")
    tell("Columns", f"text in {found['text_column']!r}, label in {found['label_column']!r}")
    for line in describe_votes(examples):
        tell(*line.split(": ", 1))
    if answered:
        tell("Reviewed", f"{answered:,} rows have a reviewer's answer, which overrules the label shown")
    tell("Classes", f"{len(examples.classes):,}")
    for name, count in sorted(found["classes"].items(), key=lambda item: -item[1])[:30]:
        say(f"{count:>10,}  {printable(name)}")
    say("First rows:")
    for row in first:
        say(f"  [{printable(row['label'] or '')[:200]}] {printable(str(row['text'])[:100])}")
