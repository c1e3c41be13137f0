"""The files of a saved model, and the versioned `hf_noisy.json` among them."""

from pathlib import Path
from typing import Any

from .files import read_versioned, write_versioned

FORMAT_VERSION = 1

INFO_FILE = "hf_noisy.json"
CONFIG_FILE = "config.json"
PARTS_FILE = "hf_noisy_head.safetensors"
CONFIDENCE_FILE = "hf_noisy_confidence.json"
MATRIX_FILE = "noise_matrix.csv"
CARD_FILE = "README.md"
WEIGHTS = "model.safetensors"
# Only `convert` reads these.
PICKLED_WEIGHTS = "pytorch_model*.bin"
ADAPTER_CONFIG = "adapter_config.json"
ADAPTER_WEIGHTS = "adapter_model.safetensors"
# The key in a model's config that says that its last layer only pools the mean. With the second value, it pools each
# text of a pair, and compares the two.
MEAN_LAYER_KEY, OF_EACH_TEXT = "last_layer_pools_mean", "of each text"

# A model has only some of these. One left over from another model would be loaded with it, or in its place.
OPTIONAL_FILES = (WEIGHTS, ADAPTER_CONFIG, ADAPTER_WEIGHTS, PARTS_FILE, CONFIDENCE_FILE, MATRIX_FILE)

# Only these leave the machine, whatever else has found its way into the folder.
PUBLIC_FILES = (
    *(INFO_FILE, CARD_FILE, *OPTIONAL_FILES),
    *(CONFIG_FILE, "generation_config.json", "model-?????-of-?????.safetensors", "model.safetensors.index.json"),
    *("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"),
    *("chat_template.jinja", "vocab.txt", "vocab.json", "merges.txt", "bpe.codes"),
    *("tokenizer.model", "spiece.model", "spm.model", "sentencepiece.model", "sentencepiece.bpe.model"),
    *("source.spm", "target.spm", "target_vocab.json"),
)


def write_info(folder: Path, info: dict[str, Any]) -> None:
    write_versioned(folder / INFO_FILE, info, FORMAT_VERSION)


def read_info(folder: Path) -> dict[str, Any]:
    """The content of `hf_noisy.json`; nothing for a checkpoint that we did not write."""
    path = folder / INFO_FILE
    return read_versioned(path, FORMAT_VERSION) if path.is_file() else {}


def public_files(folder: Path) -> list[Path]:
    return sorted({file for pattern in PUBLIC_FILES for file in folder.glob(pattern) if file.is_file()})
