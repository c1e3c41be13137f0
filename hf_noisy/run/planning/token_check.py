"""How well a tokenizer fits the user's texts."""

import unicodedata
import warnings
from typing import Any

from ...data.examples import Examples

_SAMPLE = 5000
_MAX_UNKNOWN_SHARE = 0.02
_MIN_MARKED_SHARE = 0.1


def check_tokens(tokenizer: Any, examples: Examples, max_length: int) -> None:
    """Warn if the tokenizer mangles the texts."""
    step = len(examples) // _SAMPLE + 1
    # No token spans a hundred characters, so what lies beyond is cut in any case.
    texts = [[text[: 100 * max_length] for text in column[::step]] for column in examples.text_columns]
    token_ids = tokenizer(*texts, truncation=True, max_length=max_length)["input_ids"]

    tokens = sum(map(len, token_ids)) - len(token_ids) * tokenizer.num_special_tokens_to_add(pair=len(texts) > 1)
    unknown = sum(ids.count(tokenizer.unk_token_id) for ids in token_ids) / max(tokens, 1)
    if unknown > _MAX_UNKNOWN_SHARE:
        warnings.warn(
            f"{unknown:.0%} of the tokens are unknown to this model's tokenizer. A --model that was trained on your "
            "language will do better.",
            stacklevel=2,
        )
    marked = [marks for text in texts[0] if (marks := _marked_words(text))]
    if len(marked) > _MIN_MARKED_SHARE * len(token_ids):
        plain = [_strip_marks(words) for words in marked]
        pairs = zip(tokenizer(marked)["input_ids"], tokenizer(plain)["input_ids"], strict=True)
        if sum(with_marks == without for with_marks, without in pairs) > len(marked) / 2:
            warnings.warn(
                "This model's tokenizer strips accents and tone marks, so words that differ only in them look the "
                "same. A cased multilingual --model keeps them.",
                stacklevel=2,
            )


def _strip_marks(text: str) -> str:
    kept = (char for char in unicodedata.normalize("NFD", text) if not unicodedata.combining(char))
    return unicodedata.normalize("NFC", "".join(kept))


def _marked_words(text: str) -> str:
    words = unicodedata.normalize("NFC", text[:500]).split()
    return " ".join(word for word in words if not word.isascii() and _strip_marks(word) != word)
