"""Sources that are simulated on texts with known classes: a crowd, keyword rules, and models with shared errors."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from hf_noisy.maths.spans import Span, spans_of, tags_of

# For each row, each source's class.
Ballots = list[dict[str, int]]


def crowd(vectors: np.ndarray, gold: np.ndarray, rng: np.random.Generator, people: int = 60, each: int = 3) -> Ballots:
    """A few people do most of the work, a fifth of them guess, and all are misled by the same texts."""
    classes = gold.max() + 1
    skill = np.where(rng.random(people) < 0.2, 0, rng.uniform(1.0, 2.5, people) + np.log(classes))
    leaning, work = rng.normal(0, 0.5, (people, classes)), rng.lognormal(0, 1, people)
    # A text misleads toward the classes whose texts it resembles.
    likeness = vectors @ np.stack([vectors[gold == label].mean(0) - vectors.mean(0) for label in range(classes)]).T
    likeness -= np.stack([likeness[gold == label].mean(0) for label in range(classes)])[gold]
    ballots = []
    for label, lure in zip(gold, likeness / likeness.std(), strict=True):
        who = rng.choice(people, each, replace=False, p=work / work.sum())
        seems = (np.arange(classes) == label) + 0.15 * lure + rng.normal(0, 0.2, classes)
        said = (skill[who, None] * seems + leaning[who] + rng.gumbel(size=(each, classes))).argmax(1)
        ballots.append({f"person_{person}": int(vote) for person, vote in zip(who, said, strict=True)})
    return ballots


def keywords(texts: Sequence[str], gold: np.ndarray, rng: np.random.Generator, careless: int = 0) -> Ballots:
    """Rules from the words that went with one class in 200 rows, and `careless` ones for the commonest words."""
    words = [set(re.findall(r"\w+", text.lower())) for text in texts]
    seen = defaultdict[str, Counter[int]](Counter)
    for row in rng.permutation(len(texts))[:200]:
        for word in sorted(words[row]):
            seen[word][int(gold[row])] += 1
    common = sorted(seen, key=lambda word: -seen[word].total())
    rules = {word: seen[word].most_common(1)[0][0] for word in common[:careless]}
    for label in np.unique(gold):
        telling = [word for word in common if seen[word][label] >= max(2, 0.75 * seen[word].total())]
        rules |= dict.fromkeys(telling[: rng.integers(5, 15)], int(label))
    return [{word: rules[word] for word in sorted(own & rules.keys())} for own in words]


def models(vectors: np.ndarray, gold: np.ndarray, rng: np.random.Generator, families: Sequence[int]) -> Ballots:
    """Models in `families` of these sizes. All share some errors, which follow the text, and a family shares more."""
    classes, centred = gold.max() + 1, vectors - vectors.mean(0)

    def errors() -> np.ndarray:
        by_text = centred @ rng.normal(size=(vectors.shape[1], classes))
        return 0.5 * by_text / by_text.std() + 0.8 * rng.normal(size=by_text.shape) + rng.normal(0, 0.3, classes)

    shared, said = (1.2 + 0.6 * np.log(classes)) * np.eye(classes)[gold] + 0.6 * errors(), {}
    for family, size in enumerate(families):
        inherited = shared + rng.uniform(0.5, 1.2) * errors()
        for member in range(size):
            said[f"model_{family}_{member}"] = (inherited + rng.uniform(0.1, 0.7) * errors()).argmax(1)
    return [{name: int(votes[row]) for name, votes in said.items()} for row in range(len(gold))]


def tagging_crowd(
    gold: Sequence[Sequence[str]], rng: np.random.Generator, people: int = 30, each: int = 4
) -> list[dict[str, list[str]]]:
    """People who miss spans, move their ends and confuse their types, and all find the same spans hard.

    A fifth of them mark words at random.
    """
    types = sorted({span.type for tags in gold for span in spans_of(tags)})
    misses, slips, work = rng.uniform(0.05, 0.6, people), rng.uniform(0.02, 0.25, people), rng.lognormal(0, 1, people)

    def marked(person: int, spans: list[tuple[Span, float]], length: int) -> list[str]:
        if person % 5 == 0:
            starts = np.flatnonzero(rng.random(length) < 0.1).tolist()
            return tags_of((Span(start, start + 1, str(rng.choice(types))) for start in starts), length)
        own = []
        for (start, end, kind), hardness in spans:
            is_missed, is_moved, is_confused = rng.random(3) < hardness * np.r_[misses[person], [slips[person]] * 2]
            end = int(np.clip(end + rng.choice([-1, 1]), start + 1, length)) if is_moved else end
            own += [] if is_missed else [Span(start, end, str(rng.choice(types)) if is_confused else kind)]
        return tags_of(own, length)

    ballots = []
    for tags in gold:
        spans = [(span, rng.uniform(0.3, 1.7)) for span in spans_of(tags)]
        who = rng.choice(people, each, replace=False, p=work / work.sum())
        ballots.append({f"person_{person}": marked(person, spans, len(tags)) for person in who})
    return ballots


def rules_and_model(
    gold: np.ndarray, rng: np.random.Generator, rules: int = 60, accuracy: float = 0.55, each: float = 0.8
) -> Ballots:
    """One weak model that votes on every row, and narrow, precise rules of which a row meets `each` on average."""
    classes = gold.max() + 1
    wrong = (gold + rng.integers(1, classes, len(gold))) % classes
    ballots = [{"model": int(vote)} for vote in np.where(rng.random(len(gold)) < accuracy, gold, wrong)]
    for rule in range(rules):
        is_right, precision = gold == rule % classes, rng.uniform(0.85, 0.98)
        chances = np.where(is_right, precision / is_right.mean(), (1 - precision) / (1 - is_right.mean()))
        for row in np.flatnonzero(rng.random(len(gold)) < chances * each / rules):
            ballots[row][f"rule_{rule}"] = rule % classes
    return ballots
