"""The options that say how a table is read."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..cells import name_key
from ..flags import option
from .columns import Columns
from .votes.config import VoteConfig, names_in


@dataclass(frozen=True, kw_only=True)
class TextConfig:
    """Where the texts are."""

    text_column: str | None = option(None, "the column of the texts, if it is not obvious", metavar="NAME")
    text_pair_column: str | None = option(None, "a second text, if its column is not text_pair", metavar="NAME")

    @property
    def columns(self) -> Columns:
        return Columns(**{role: getattr(self, f"{role}_column", None) for role in vars(Columns())})


@dataclass(frozen=True, kw_only=True)
class LabelConfig(TextConfig):
    """Where the labels are."""

    label_column: str | None = option(None, "the column of the labels, if it is not obvious", metavar="NAME")


@dataclass(frozen=True, kw_only=True)
class TableConfig(VoteConfig, LabelConfig):
    """How the table is read."""

    id_column: str | None = option(None, "ids by which review sheets find their rows", metavar="NAME")
    missing_label: str | int | Sequence[str] | None = option(
        None, "values that mean no label, such as -1 for a rule that abstains", metavar="A,B", type=str
    )

    def no_label_keys(self) -> set[str]:
        values = self.missing_label
        return set(map(name_key, names_in(str(values) if isinstance(values, int) else values)))
