"""The rows that random answers were drawn from, and finding them again in a file that has changed.

A row's id is a hash of its text, so it survives sorting, growth and new labels. A population is a set of ids. A sheet
carries only its stamp, which is their number and their sum, and a run stores the ids too.
"""

import hashlib
import re
import unicodedata
from collections.abc import Mapping, Sequence

import numpy as np

from ..data.examples import Examples
from .line import Line

Populations = Mapping[str, np.ndarray]

# New rows are too few to need a sample of their own, up to this share of all rows.
NEGLIGIBLE = 0.02
_FALSE_ALARM = 0.001
_STAMP = re.compile(r"(\d{1,12}) rows ([0-9a-f]{16})")


def row_ids(examples: Examples) -> np.ndarray:
    """The second and later copies of a text have ids of their own."""
    texts = ("\n".join(" ".join(part.split()) for part in parts) for parts in zip(*examples.text_columns, strict=True))
    hashes = (hashlib.blake2b(unicodedata.normalize("NFC", text).encode(), digest_size=8) for text in texts)
    ids = np.fromiter((one.digest() for one in hashes), "V8", len(examples)).view("<u8")
    order = np.argsort(ids, kind="stable")
    ids[order] += (np.arange(len(ids)) - np.searchsorted(ids[order], ids[order])).astype(np.uint64)
    return ids


def stamp_of(ids: np.ndarray) -> str:
    return f"{len(ids)} rows {int(ids.sum()):016x}"


def cohorts_of(ids: np.ndarray, populations: Sequence[np.ndarray]) -> np.ndarray:
    """A number for each row, which is the same for rows that are in the same populations."""
    cohorts = np.zeros(len(ids), dtype=int)
    for population in populations:
        if not np.array_equal(population, ids):
            cohorts = np.unique(2 * cohorts + np.isin(ids, population), return_inverse=True)[1]
    return cohorts


def cohort_populations(ids: np.ndarray, cohorts: np.ndarray) -> dict[str, np.ndarray]:
    """Each cohort's rows under their stamp, in the order of the cohorts' numbers."""
    parts = (ids[cohorts == cohort] for cohort in range(cohorts.max(initial=0) + 1))
    return {stamp_of(part): part for part in parts}


def find_population(stamp: str, ids: np.ndarray, known: Populations) -> np.ndarray | None:
    """The rows with this stamp, if they are `known`, or a cohort of the known ones, or stand together in the file."""
    if stamp in known:
        return known[stamp]
    if (match := _STAMP.fullmatch(stamp)) and 0 < (count := int(match[1])) <= len(ids):
        sums = np.append(np.uint64(0), ids.cumsum())
        for start in np.flatnonzero(sums[count:] - sums[:-count] == np.uint64(int(match[2], 16)))[:1]:
            return ids[start : start + count]
    return cohort_populations(ids, cohorts_of(ids, list(known.values()))).get(stamp)


def guess_population(ids: np.ndarray, lines: Sequence[Line], now: Sequence[int | None]) -> np.ndarray:
    """For a sample whose population was not found: the whole file if that has not grown, else the least it can be.

    Args:
        ids: those of the file's rows.
        lines: the sample, as its sheet has it.
        now: its rows in the file, with `None` for those that are gone.
    """
    then, found = [line.row for line in lines], [row for row in now if row is not None]
    if match := _STAMP.fullmatch(lines[0].drawn_from):
        # The sample shows what share of its population is left. Any further rows are new.
        share = len(found) / len(now)
        left = int(match[1]) * min(share + 2 * np.sqrt(share * (1 - share) / len(now)), 1)
        return ids if len(ids) * (1 - NEGLIGIBLE) <= left else ids[found]
    numbers = sorted({row for row in then if row is not None})
    # Neighbouring rows that we did not draw are the user's own sample, of a file that was shuffled.
    if not numbers or (lines[0].drawn_after < 0 and numbers[-1] - numbers[0] < 2 * len(numbers)):
        return ids
    # Row numbers that all lie at the start of the file were drawn before it grew.
    if min((numbers[-1] + 1) / len(ids), 1) ** len(numbers) >= _FALSE_ALARM:
        return ids
    return ids[: numbers[-1] + 1] if then == list(now) else ids[found]
