"""The options that say where a table's votes are."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...errors import InputError
from ...flags import flag, option

_LAYOUTS = ("vote_columns", "source_column", "count_columns")


@dataclass(frozen=True, kw_only=True)
class VoteConfig:
    """Labels from several sources."""

    vote_columns: str | Sequence[str] | None = option(
        None, "a column for each source, by name or by a pattern such as 'rule_*'", metavar="A,B,C", type=str
    )
    source_column: str | None = option(None, "who voted, in a file with a line for each vote", metavar="NAME")
    count_columns: str | Sequence[str] | None = option(
        None, "a column for each class, with counts of votes or probabilities", metavar="A,B,C", type=str
    )
    rules: str | None = option(
        None, "a table of keyword or pattern, class and perhaps source; its rules vote", metavar="FILE", type=str
    )
    silent_sources: str | Sequence[str] | None = option(
        None,
        "on tags, the sources whose O is no vote, or none; by default, told from the data",
        metavar="A,B",
        type=str,
    )
    classes: str | None = option(None, "a table of every class, and perhaps its description", metavar="FILE", type=str)

    def __post_init__(self) -> None:
        if len(self.layout_flags) > 1:
            raise InputError(f"{' and '.join(self.layout_flags)} describe different layouts. Give only one of them.")

    @property
    def layout_flags(self) -> list[str]:
        return [flag(name) for name in _LAYOUTS if getattr(self, name)]

    def header_names(self) -> set[str]:
        """The names by which a header can be told from a title."""
        return {name for layout in _LAYOUTS for name in names_in(getattr(self, layout))}


def names_in(given: str | Sequence[str] | None) -> list[str]:
    names = given.split(",") if isinstance(given, str) else map(str, given or ())
    return [name.strip() for name in names if name.strip()]
