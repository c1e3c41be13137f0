"""A tag for each word."""

from collections.abc import Sequence
from itertools import compress, groupby
from typing import Any

import numpy as np
import pyarrow as pa
from torch import Tensor
from transformers import AutoModelForTokenClassification, DataCollatorForTokenClassification

from ...cells import as_name
from ...constants import IGNORE_INDEX
from ...errors import InputError, quoted
from ...maths.ranking import Ranking, reduce_rows
from ...maths.spans import OUTSIDE, UNKNOWN, likeliest_tags, span_scores, step_scores
from ..inference import Predictor
from ..quality_head import QualityHead
from ..rows import as_marks, column_names, map_rows, read_column
from ..windows import split_into_windows
from .base import Encoding, Labels, as_lists, token_encodings


class TagEncoding(Encoding):
    """Rows have `tokens`, a list of words, and as many `tags`; or they are tokenised already, with aligned `labels`.

    A word's tag sits on its first sub-word. A sentence that is too long for the model becomes several rows. A
    word whose tag is `?`, `None` or −100 is unknown, and adds nothing to the loss.
    """

    auto_class = AutoModelForTokenClassification
    text_column = "tokens"
    by_word = True
    metric_names = ("span_f1", "span_precision", "span_recall", "accuracy")
    label_columns = ("labels", "tags", "ner_tags", "label")

    @staticmethod
    def quality(head: QualityHead, outputs: Any, labels: Tensor, attention_mask: Tensor | None) -> Tensor:
        return head.aligned(token_encodings(outputs), labels)

    @classmethod
    def _classes_used(cls, labels: list[Any]) -> list[Any]:
        return [tag for tag in super()._classes_used(labels) if tag != UNKNOWN]

    def tokenize(self, dataset: Any, tokenizer: Any, max_length: int, argument: str) -> Any:
        names = column_names(dataset)
        tag_columns = {"labels": self.label_column(dataset), "corrected_label": "corrected_label"}
        readers = {
            new: (old, self.id_reader(dataset, old, argument)) for new, old in tag_columns.items() if old in names
        }

        def per_word(rows: dict[str, list[Any]], index: int, where: str) -> dict[str, list[Any]]:
            words = self._as_list(rows["tokens"][index])
            columns: dict[str, list[Any]] = {"tokens": words}
            for new, (old, to_id) in readers.items():
                tags = rows[old][index]
                given = [None] * len(words) if tags is None else self._as_list(tags)
                columns[new] = [IGNORE_INDEX if tag == UNKNOWN else to_id(tag) for tag in given]
                if len(given) != len(words):
                    raise InputError(
                        f"{where}: `{old}` needs a tag for each of the {len(words)} words: {quoted(tags)}"
                    )
            if "is_correct" in rows:
                tagged = max(columns.get("labels", [0]), default=0) != IGNORE_INDEX
                columns["is_correct"] = as_marks(rows["is_correct"][index], len(words), where) if tagged else []
            return columns

        def encode(rows: dict[str, list[Any]], numbers: list[int]) -> dict[str, list[Any]]:
            sentences = [per_word(rows, index, f"{argument}, row {row}") for index, row in enumerate(numbers)]
            encoded = []
            for window in split_into_windows(tokenizer, [columns["tokens"] for columns in sentences], max_length):
                row = {name: values[window.words] for name, values in sentences[window.sentence].items()}
                if "labels" in row:
                    # A trainer's flat arrays have an entry for each tagged word, and none for an unknown one.
                    labels, tagged = window.spread(row["labels"]), [tag != IGNORE_INDEX for tag in row["labels"]]
                    row = {name: list(compress(own, tagged)) for name, own in row.items()} if any(tagged) else row
                    row["labels"] = labels
                drawn = as_name(rows["drawn"][window.sentence]) if "drawn" in rows else ""
                encoded.append({**window.inputs, **row, "source_row": numbers[window.sentence], "drawn": drawn})
            return {name: [row[name] for row in encoded] for name in encoded[0]}

        return map_rows(dataset, encode, with_indices=True, remove_columns=names)

    def collator(self, tokenizer: Any, network: Any, users: Any) -> Any:
        return users or (tokenizer and DataCollatorForTokenClassification(tokenizer))

    def read_labels(self, dataset: Any, argument: str) -> Labels:
        labels = super().read_labels(dataset, argument)
        if len(strays := labels.ids[(labels.ids < 0) | (labels.ids >= len(self.classes))]):
            raise InputError(f"{argument} has the label {strays[0]}, but the model has {len(self.classes)} tags.")
        return labels

    def read_corrections(self, dataset: Any, argument: str) -> np.ndarray:
        rows = zip(read_column(dataset, "corrected_label"), self.texts(dataset, None), strict=True)
        return np.array([tag for tags, words in rows for tag in tags[: len(words)]])

    def texts(self, dataset: Any, tokenizer: Any) -> list[list[str]]:
        """The words that each row has tags for."""
        if "source_row" not in column_names(dataset):
            raise InputError("The teacher reads words. Give rows with `tokens` and `tags`, not tokenised ones.")
        counts = np.diff(self.read_labels(dataset, "train_dataset").starts)
        return [words[:count] for words, count in zip(read_column(dataset, "tokens"), counts, strict=True)]

    def compute_metrics(self, evaluation: Any) -> dict[str, float]:
        guesses, labels = evaluation.predictions, evaluation.label_ids
        guesses, tagged = guesses.argmax(-1) if guesses.ndim > labels.ndim else guesses, labels != IGNORE_INDEX
        return self.score(*([row[mask] for row, mask in zip(ids, tagged, strict=True)] for ids in (guesses, labels)))

    def predict(self, predictor: Predictor, texts: Sequence[list[str]]) -> tuple[list[Any], np.ndarray]:
        sentences = [text.split() for text in texts[0]]
        tags: list[tuple[int, ...]] = [()] * len(sentences)
        confidences = np.ones(len(sentences))
        steps = step_scores(self.classes)
        for row, windows in groupby(predictor.word_probabilities(sentences), lambda found: found[0].sentence):
            probabilities = np.concatenate([own for _, own in windows])
            best = likeliest_tags(probabilities, steps)
            tags[row], confidences[row] = (
                tuple(best.tolist()),
                probabilities[np.arange(len(best)), best].min(initial=1),
            )
        return tags, confidences

    def score(self, predictions: Sequence[Any], labels: Sequence[Any]) -> dict[str, float]:
        """Words whose tag is unknown are left out, so a span ends at one."""
        found, wanted = list[list[str]](), list[list[str]]()
        for guesses, tags in zip(predictions, labels, strict=True):
            for is_known, pairs in groupby(zip(guesses, tags, strict=True), lambda pair: pair[1] != IGNORE_INDEX):
                for side, ids in zip((found, wanted), zip(*pairs, strict=True), strict=True) if is_known else ():
                    side.append([OUTSIDE if tag == IGNORE_INDEX else self.classes[tag] for tag in ids])
        return span_scores(found, wanted)

    def row_starts(self, dataset: Any, starts: np.ndarray) -> np.ndarray:
        if "source_row" not in column_names(dataset):
            return starts
        _, first_windows = np.unique(read_column(dataset, "source_row"), return_index=True)
        return starts[[*first_windows, -1]]

    def _label_columns(self, dataset: Any, ids: np.ndarray, ranking: Ranking, starts: np.ndarray) -> dict[str, Any]:
        names = pa.array(self.classes)
        return {
            "label": as_lists(names.take(ids), starts),
            "suggested_label": as_lists(names.take(ranking.probabilities.argmax(1)), starts),
            "confidence": pa.array(reduce_rows(np.minimum, ranking.probabilities.max(1), starts), from_pandas=True),
        }
