"""What the teachers share: their rows, their life cycle and their files."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from ..constants import IGNORE_INDEX, RIGHT, WRONG
from ..errors import InputError
from ..files import PathLike, read_versioned, staged_files, write_versioned
from ..labels.line import STRATIFIED, UNCERTAIN
from ..labels.sample import Hits, Sample
from ..maths import on_disk
from ..maths.ranking import reduce_rows
from .answers import AllowedClasses, restricted
from .judges import Judges, choose_judges
from .lesson import Lesson

_FORMAT_VERSION = 1
_SETTINGS_FILE = "teacher.json"
# A posterior of this many probabilities takes 2 GB.
_MAX_PROBABILITIES = 500_000_000
_KINDS: dict[str, type["Teacher"]] = {}


class Teacher(ABC):
    """Prepare it once, and update it whenever there are new answers.

    A lesson depends only on the rows, the seed and the answers, so those are all that is saved. Work that no answer
    changes is done on first use, and kept. A subclass with a `kind` of its own is found by `load_teacher`.

    Attributes:
        starts: row i's labels are `labels[starts[i] : starts[i + 1]]`.
        answers: those of the last update.
    """

    kind: ClassVar[str]
    one_per_row: ClassVar[bool] = False
    # Whether a random sample makes probabilities of its posterior.
    calibrates: ClassVar[bool] = False
    student_weight: ClassVar[float] = 0.0

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            _KINDS[cls.kind] = cls

    def __init__(
        self, texts: Sequence[Any], vectors: np.ndarray, labels: np.ndarray, classes: Sequence[str], seed: int = 0
    ) -> None:
        self.texts, self.classes, self.seed = texts, list(classes), seed
        self.vectors, self.labels, self.starts = self._checked(texts, vectors, labels)
        self.answers = AllowedClasses.none(self.choices)
        self._lesson: Lesson | None = None

    @classmethod
    def prepare(
        cls, texts: Sequence[Any], vectors: np.ndarray, labels: np.ndarray, classes: Sequence[str], *, seed: int = 0
    ) -> Self:
        """A teacher for these rows. Rows without a label, such as unlabelled or trusted texts, may be among them.

        Args:
            texts: a string a row; for tags, a list of words a row.
            vectors: `[rows, d]` embeddings; for tags, `[words, d]`; for pairs, `[rows, 3, d]`, of both texts
                together and of each alone.
            labels: flat, with −100 where one is missing.
            classes: the names of the classes or tags.
            seed: decides, with a row's text, which fold it is in.
        """
        return cls(texts, vectors, labels, classes, seed)

    @property
    def choices(self) -> int:
        """How many values a label can take."""
        return len(self.classes)

    @cached_property
    def places(self) -> np.ndarray | None:
        """Each class's place on a scale, if they form one."""
        return None

    def declare_order(self, order: Sequence[str]) -> None:
        """The classes form a scale, from the lowest up. This must be said before the first update."""
        raise InputError("Only rows that have one class each can be on a scale.")

    @property
    def embeddings(self) -> np.ndarray:
        """One vector for each row or word. A pair's is that of both texts together."""
        return self.vectors[:, 0] if self.vectors.ndim == 3 else self.vectors

    @property
    def lesson(self) -> Lesson:
        """What follows from `answers`."""
        return self._lesson or self.update(self.answers)

    @cached_property
    def keys(self) -> np.ndarray:
        """A random number for each row that depends on its text alone. One more answer thus moves no other row."""
        texts = (text if isinstance(text, str) else " ".join(text) for text in self.texts)
        hashes = (hashlib.blake2b(f"{self.seed} {text}".encode(errors="replace"), digest_size=8) for text in texts)
        return np.fromiter((one.digest() for one in hashes), "V8", len(self.texts)).view("<i8")

    @cached_property
    def given(self) -> np.ndarray:
        """Each row's label as a `Sample` takes it."""
        return np.where(reduce_rows(np.maximum, self.labels, self.starts) >= 0, 0, IGNORE_INDEX)

    def update(self, answers: AllowedClasses, sample: Sample | None = None) -> Lesson:
        """Learn from all the answers so far, of which there may be none.

        `sample` is of the first rows. Without one, the answers were drawn from all rows, as their `drawn` says.
        """
        if answers.allowed.shape != (len(answers.places(self.starts)), self.choices):
            raise ValueError(f"`allowed` must have {self.choices} columns, and a line for each answered label.")
        sample = (sample or self._sample_of(answers)).checked(self._suspicion)
        judges = choose_judges(self.given, answers.without_copies(self.starts), sample)
        lesson = self._conclude(self._teach(answers, judges), answers, sample, judges)
        self.answers, self._lesson = answers, lesson
        return lesson

    def predict(self, texts: Sequence[Any], vectors: np.ndarray, labels: np.ndarray | None = None) -> np.ndarray:
        """The posterior of new rows under the last update, `[labels, choices]`, with or without their given labels."""
        vectors, labels, _ = self._checked(texts, vectors, labels)
        if not len(labels):
            return np.zeros((0, self.choices), dtype=np.float32)
        if self._lesson is None:
            self.update(self.answers)
        return self._predict(texts, vectors, labels)

    def save(self, folder: PathLike) -> None:
        """Write all but the texts, which `load_teacher` must be given again."""
        arrays = {"vectors": self.vectors, "labels": self.labels, **vars(self.answers), **self._extra_arrays()}
        settings = {"kind": self.kind, "classes": self.classes, "seed": self.seed, "texts": self._fingerprint()}
        with staged_files(Path(folder)) as scratch:
            for name, array in arrays.items():
                on_disk.save(scratch / f"{name}.npy", array)
            write_versioned(scratch / _SETTINGS_FILE, {**settings, "arrays": list(arrays)}, _FORMAT_VERSION)

    @abstractmethod
    def _sizes(self, texts: Sequence[Any]) -> tuple[np.ndarray, int]:
        """How many labels each of these rows has, and how many vectors they have together."""

    @abstractmethod
    def _teach(self, answers: AllowedClasses, judges: Judges) -> np.ndarray:
        """The posterior, in which no row has seen its own answer. What `_predict` needs is kept."""

    @abstractmethod
    def _hits(self, guesses: np.ndarray, beliefs: np.ndarray, answers: AllowedClasses) -> np.ndarray | None:
        """`[answers, 2]`: the hits of each row's `guesses`, and the most that it could have. `None` if not known."""

    @abstractmethod
    def _predict(self, texts: Sequence[Any], vectors: np.ndarray, labels: np.ndarray) -> np.ndarray: ...

    def _extra_arrays(self) -> dict[str, np.ndarray]:
        """What else a subclass saves. `load_teacher` hands these to its constructor as keywords."""
        return {}

    def _suspicion(self, rows: np.ndarray) -> np.ndarray:
        """How wrong the labels of these rows, and of any others, look before any answer; else NaN."""
        return self._first_suspicion

    @cached_property
    def _first_suspicion(self) -> np.ndarray:
        none = AllowedClasses.none(self.choices)
        trust = self._teach(none, Judges(none.rows, 0))[np.arange(len(self.labels)), self.labels.clip(min=0)]
        return -reduce_rows(np.minimum, np.where(self.labels >= 0, trust, np.nan), self.starts)

    def _spare(self, rows: np.ndarray, answers: AllowedClasses, count: int) -> np.ndarray:
        """That many of the `rows` that have a label and no answer, at random."""
        spare = np.setdiff1d(rows[self.given[rows] >= 0], answers.rows)
        return spare[np.argsort(self.keys[spare], kind="stable")[:count]]

    def _answered_as(self, answers: AllowedClasses, is_right: np.ndarray) -> np.ndarray:
        """What each answer says of its row, in the terms of `given`."""
        return np.where(is_right, 0, IGNORE_INDEX)

    def _sample_of(self, answers: AllowedClasses) -> Sample:
        answers = answers.take(self.given[answers.rows] >= 0, self.starts)
        starts = np.append(0, np.diff(self.starts)[answers.rows].cumsum())
        is_right = reduce_rows(np.minimum, answers.truth == self.labels[answers.places(self.starts)], starts) == 1
        truth = self._answered_as(answers, is_right)
        facts = (np.where(is_right, RIGHT, WRONG), truth, answers.drawn, np.full(len(answers), -1))
        return Sample(self.given, answers.rows, *facts, np.zeros(len(self.given), dtype=int), self.one_per_row)

    def _conclude(self, posterior: np.ndarray, answers: AllowedClasses, sample: Sample, judges: Judges) -> Lesson:
        """The answers are applied to the `posterior` in place."""
        random = answers.take(np.isin(answers.rows, sample.random_rows), self.starts)
        comparison = None
        if sample.is_fair and (hits := self._both_hits(posterior, random)):
            others = answers.take(np.isin(answers.drawn, (STRATIFIED, UNCERTAIN)), self.starts)
            others = others.take(self.given[others.rows] >= 0, self.starts)
            comparison = sample.compare(random.rows, hits, self._both_hits(posterior, others) if len(others) else None)
        places, unanswered = answers.places(self.starts), self.labels.copy()
        cross_fitted = posterior[places]
        posterior[places] = restricted(cross_fitted, answers.allowed)
        unanswered[places[~answers.allowed.all(1)]] = IGNORE_INDEX
        return Lesson(
            posterior,
            calibrated=self.calibrates and sample.is_fair,
            one_sided=judges.anchors > 0,
            comparison=comparison,
            student_weight=self.student_weight,
            cross_fitted=cross_fitted,
            unanswered=unanswered,
            passed=sample.passed,
            random_rows=random.rows,
        )

    def _both_hits(self, posterior: np.ndarray, answers: AllowedClasses) -> Hits | None:
        own = answers.places(self.starts)
        given, ours = (
            self._hits(one, posterior[own], answers) for one in (self.labels[own], posterior[own].argmax(1))
        )
        return None if given is None or ours is None else Hits(given, ours)

    def _checked(
        self, texts: Sequence[Any], vectors: np.ndarray, labels: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The vectors and labels in the types in which they are saved, and where each row's labels start."""
        sizes, count = self._sizes(texts)
        starts = np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])
        check_size(len(texts), self.classes, int(starts[-1]) * self.choices)
        labels = np.full(starts[-1], IGNORE_INDEX) if labels is None else np.ravel(labels)
        if (len(vectors), len(labels)) != (count, starts[-1]):
            raise InputError(
                f"{len(texts):,} texts need {count:,} vectors and {starts[-1]:,} labels, "
                f"but there are {len(vectors):,} and {len(labels):,}."
            )
        return np.asarray(vectors, dtype=np.float16), labels.astype(np.int16), starts

    def _fingerprint(self) -> str:
        return hashlib.sha256(self.keys.tobytes()).hexdigest()


def check_size(rows: int, classes: Sequence[str], probabilities: int) -> None:
    if probabilities > _MAX_PROBABILITIES:
        raise InputError(
            f"{rows:,} texts with {len(classes):,} classes need {probabilities:,} probabilities, and the teacher "
            f"holds at most {_MAX_PROBABILITIES:,}. Use fewer rows or classes."
        )


def load_teacher(folder: PathLike, texts: Sequence[Any]) -> Teacher:
    """Open what `Teacher.save` wrote, with the `texts` that the teacher was prepared on."""
    folder = Path(folder)
    try:
        settings = read_versioned(folder / _SETTINGS_FILE, _FORMAT_VERSION)
        classes, seed, fingerprint = (settings[name] for name in ("classes", "seed", "texts"))
        kind = _KINDS[settings["kind"]]
        files = {name: folder / f"{name}.npy" for name in settings["arrays"]}
        arrays = {"vectors": on_disk.load(files.pop("vectors"))}
        arrays |= {name: np.load(file, allow_pickle=False) for name, file in files.items()}
        answers = AllowedClasses(*map(arrays.pop, ("rows", "allowed", "drawn")))
    except InputError:
        raise
    except (OSError, EOFError, KeyError, ValueError) as error:
        raise InputError(f"The teacher in {folder} is missing or damaged. Restore it, or run again.") from error
    teacher = kind(texts=texts, classes=classes, seed=seed, **arrays)
    if teacher._fingerprint() != fingerprint:
        raise InputError(f"The teacher in {folder} was made for other texts. Restore the run's files, or run again.")
    teacher.answers = answers
    return teacher
