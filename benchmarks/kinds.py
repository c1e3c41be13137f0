"""Kinds of data on which a default can go wrong: clean, noisy, pairs, long texts and scales."""

import random
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from .cells import MINILM_L3, MULTI_MINILM, Rows, read_split


def as_given(rows: Rows) -> Rows:
    return rows


def clean(rows: Rows) -> Rows:
    return [{**row, "label": row["gold"]} for row in rows]


def flipped(rows: Rows) -> Rows:
    """A fifth of the gold labels are replaced by another class."""
    rng, classes = random.Random(0), {row["gold"] for row in rows}
    return [
        {**row, "label": rng.choice(sorted(classes - {row["gold"]})) if rng.random() < 0.2 else row["gold"]}
        for row in rows
    ]


def paraphrases(rows: Rows) -> Rows:
    """Each text beside one of its own class or, as often, of another. A fifth of these labels are flipped."""
    rng, by_class, pairs = random.Random(0), defaultdict(list), []
    for row in rows:
        by_class[row["gold"]].append(row["text"])
    for row in rows:
        own = [text for text in by_class[row["gold"]] if text != row["text"]]
        is_same = bool(own) and rng.random() < 0.5
        other = rng.choice(own if is_same else by_class[rng.choice(sorted(by_class.keys() - {row["gold"]}))])
        pairs.append({"text": row["text"], "text_pair": other, "gold": "same" if is_same else "different"})
    return flipped(pairs)


class Kind(NamedTuple):
    """At most `rows` training rows of the data set `source`, as `make` changes them."""

    title: str
    source: str
    make: Callable[[Rows], Rows] = as_given
    is_noisy: bool = True
    rows: int = 1000
    scored: int = 1001
    model: str = MINILM_L3

    def read(self, data: Path, split: str) -> Rows:
        return self.make(read_split(data, self.source, split, self.rows if split == "train" else self.scored))


KINDS = {
    "trec_clean": Kind("clean: TREC", "wrench_trec", clean, is_noisy=False),
    "sst2": Kind("clean: SST-2", "sst2", is_noisy=False),
    "trec_flipped": Kind("20% flipped: TREC", "wrench_trec", flipped),
    "dynasent_llm": Kind("an LLM: DynaSent", "dynasent_llm"),
    "noisy_ag_news": Kind("a crowd: NoisyAG-News", "noisy_ag_news"),
    "hausa": Kind("rules: Hausa", "hausa"),
    "yoruba": Kind("rules: Yorùbá", "yoruba"),
    "wrench_trec": Kind("rules: TREC", "wrench_trec"),
    "banking77": Kind("77 classes: Banking77", "banking77_zero_shot"),
    "paraphrases": Kind("pairs: Banking77 paraphrases", "banking77_zero_shot", paraphrases),
    "cebab_aspect": Kind("pairs: CEBaB aspects", "cebab_aspect"),
    "cebab_stars": Kind("stars: CEBaB", "cebab_stars"),
    "imdb": Kind("long: IMDB", "imdb", is_noisy=False, rows=400, scored=400),
    "ocnli": Kind("pairs: OCNLI", "ocnli_single", rows=500, scored=500, model=MULTI_MINILM),
}
