"""Reading the examples of any task."""

from typing import Any

from ..errors import InputError, quoted
from .columns import Columns
from .examples import Examples
from .label_sets import LabelSets
from .one_class import ClassifiedTexts
from .tagged import TaggedSentences
from .targets import TextsWithTargets

EXAMPLES: dict[str, type[Examples]] = {
    kind.task: kind for kind in (ClassifiedTexts, TaggedSentences, LabelSets, TextsWithTargets)
}


def read_examples(source: Any, named: Columns, task: str = "sequence") -> Examples:
    kind = EXAMPLES[task]
    table = kind.open(source, named, "train")
    if task != "token" and not named.text and {"tokens", "tags"} <= set(table.columns) and not table.find("text"):
        raise InputError(f"{table.name} has `tokens` and `tags`. For a tag on each word, add --task token.")
    examples = kind.read(table, kind.find_columns(table, named))
    examples.check()
    return examples


def read_training_examples(source: Any, named: Columns, task: str = "sequence") -> Examples:
    examples = read_examples(source, named, task)
    examples.check_trainable()
    return examples


def read_held_out_examples(source: Any, training: Examples, split: str) -> Examples:
    """A validation or test file, in the training file's classes. It may hold any subset of them."""
    table = training.open(source, training.columns, split)
    examples = training.read(table, training.find_columns(table, training.columns.found_in(table)))
    if not examples.labelled_count:
        raise InputError(
            f"{table.name} has no labels in {quoted(examples.columns.label)}, so it cannot score a model."
        )
    return examples.with_classes(training.classes)
