"""The layouts that labelling tools write. A reader gives back a plainer table, or `None` for another layout."""

from collections.abc import Callable

from ..votes.tags import holds_tags, votes_in
from .argilla import read_argilla
from .chats import read_chats
from .class_columns import flag_columns, read_class_columns, read_class_mappings
from .doccano import read_annotations, read_lists_of_one, read_unfinished
from .entity_rows import read_entity_rows
from .json_answers import read_json_answers
from .label_studio import read_flat_export, read_tasks
from .lewidi import read_paired_lists
from .llm_batches import read_llm_batch
from .offsets import read_offsets
from .own_export import BEST_LABEL, read_own_export
from .potato import read_potato
from .prodigy import read_prodigy
from .reading import Reading
from .turk import read_batch
from .word_rows import read_word_rows
from .workers import read_workers

# Each reader gets what the one before it made, so that a tool's export may go on to be read as offsets.
LAYOUTS: dict[str, Callable[[Reading], Reading | None]] = {
    "an LLM's batch job": read_llm_batch,
    "chats": read_chats,
    "Label Studio's JSON": read_tasks,
    "Label Studio's CSV or JSON-MIN": read_flat_export,
    "doccano's annotations by user": read_annotations,
    "doccano's export of an unfinished project": read_unfinished,
    "Argilla": read_argilla,
    "Potato": read_potato,
    "Prodigy": read_prodigy,
    "Mechanical Turk": read_batch,
    "LeWiDi's annotators and annotations": read_paired_lists,
    "an entity on each row": read_entity_rows,
    "entities as character offsets": read_offsets,
    "a word on each row": read_word_rows,
    "a line for each worker's tags": read_workers,
    "an LLM's answers as JSON": read_json_answers,
    "a 0/1 column for each class": read_class_columns,
    "a 0 or 1 for each class in one cell": read_class_mappings,
    "lists of one label": read_lists_of_one,
}


def laid_out(reading: Reading) -> Reading:
    layouts = LAYOUTS
    if exported := read_own_export(reading):
        reading = exported.marked(names=(f"an export of hf-noisy, so the labels are read from {BEST_LABEL}",))
        # It still has the columns of any tool that it came from, and only the form of its tags counts now.
        layouts = {name: read for name, read in LAYOUTS.items() if read in (read_offsets, read_word_rows)}
    for name, read in layouts.items():
        if (found := read(reading)) is not None:
            names = found.table.layout.names
            reading = found if names and read is read_lists_of_one else found.marked(names=(*names, name))
    return reading


def other_task(reading: Reading) -> str:
    """Where the labels' column is not clear: advice, if the table has the layout of another task."""
    tagged = [] if reading.kind.has_tags else [cells for cells in reading.sample.values() if holds_tags(cells)]
    if any(votes_in(cell) for cells in tagged for cell in cells):
        return "Or, for votes on tags, add --task token."
    if reading.label_column is not None or reading.config.layout_flags:
        return ""
    if tagged:
        return "Or, for a tag on each word, add --task token."
    if not reading.kind.has_sets and len(flag_columns(reading)) > 1:
        return "Or, if each column of 0 and 1 is a class, add --task multilabel."
    return ""
