"""What follows a sentence encoder's transformer, which sentence-transformers loads and runs.

The modules are loaded one by one. `SentenceTransformer` would load the transformer's weights even when every vector is
cached, and it falls back to pickled weights, and to mean pooling when the Hub does not answer.
"""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import torch
from huggingface_hub import _CACHED_NO_EXIST, hf_hub_download, is_offline_mode, try_to_load_from_cache
from huggingface_hub.errors import HfHubHTTPError, HFValidationError, LocalEntryNotFoundError, RemoteEntryNotFoundError
from safetensors import SafetensorError
from torch import Tensor, nn

from ..errors import InputError, first_line, quoted
from ..files import PathLike
from ..model_folder import CONFIG_FILE, WEIGHTS

_MODULES, _LENGTH, _PROMPTS = "modules.json", "sentence_bert_config.json", "config_sentence_transformers.json"
# With the folders that `_MODULES` names, these make a checkpoint a sentence encoder.
SENTENCE_FILES = (_MODULES, _LENGTH, _PROMPTS)
# The modules that are supported after the transformer, and the files that each needs.
_NEEDS = {
    "Pooling": [CONFIG_FILE],
    "Dense": [CONFIG_FILE, WEIGHTS],
    "LayerNorm": [CONFIG_FILE, WEIGHTS],
    "Normalize": [],
    "Dropout": [],
}


@dataclass(frozen=True)
class Pooling:
    """The `prompt` goes before each text, and the vectors of the `modes` are put side by side."""

    modes: tuple[str, ...] = ("mean",)
    prompt: str = ""
    include_prompt: bool = True

    def __call__(self, states: Tensor, attention_mask: Tensor, prompt_length: int = 0) -> Tensor:
        """`[rows, d]` from `[rows, tokens, d]`."""
        module = _library().Pooling(states.shape[-1], self.modes, self.include_prompt)
        features = {"token_embeddings": states, "attention_mask": attention_mask, "prompt_length": prompt_length}
        return module(features)["sentence_embedding"]


class SentenceModules(NamedTuple):
    """The `pooling`, and then the dense and normalising `layers`."""

    pooling: Pooling
    layers: tuple[nn.Module, ...] = ()

    @torch.no_grad()
    def finish(self, pooled: Tensor) -> Tensor:
        return nn.Sequential(*self.layers).eval()({"sentence_embedding": pooled})["sentence_embedding"]


def read_modules(model: PathLike) -> SentenceModules | None:
    """The modules that a sentence encoder lists. A plain encoder has none."""
    with _reading(model), torch.random.fork_rng(devices=[]):
        if not (listed := _read_json(model, _MODULES)):
            return None
        pooling, layers = Pooling(), []
        for entry in listed:
            if (kind := entry["type"].rpartition(".")[2]) == "Pooling":
                module = _load(model, kind, entry["path"])
                modes = [module.pooling_mode] if isinstance(module.pooling_mode, str) else module.pooling_mode
                pooling = Pooling(tuple(modes), _default_prompt(model), module.include_prompt)
            elif kind != "Transformer":
                layers.append(_load(model, kind, entry["path"]))
        return SentenceModules(pooling, tuple(layers))


def module_folders(model: PathLike) -> list[str]:
    """The subfolders that hold a sentence encoder's modules."""
    with _reading(model):
        folders = [entry["path"] for entry in _read_json(model, _MODULES) if entry["path"]]
        if any(Path(folder).anchor or ".." in Path(folder).parts for folder in folders):
            raise ValueError(f"its {_MODULES} names a folder outside it")
        return folders


def usual_length(model: PathLike, *, on_cpu: bool) -> int:
    """How many tokens to read at once: no more than a sentence encoder was made for.

    Attention over more than 256 tokens is slow on a CPU.
    """
    with _reading(model):
        own = _find(model, _MODULES) and _read_json(model, _LENGTH).get("max_seq_length")
        return min(own or 512, 256 if on_cpu else 512)


def _library() -> Any:
    """It takes a second to import, and tags and predictions do without it."""
    from sentence_transformers.sentence_transformer import modules

    return modules


def _load(model: PathLike, kind: str, folder: str) -> Any:
    if kind not in _NEEDS:
        raise ValueError(f"its module {kind} is not supported")
    for name in _NEEDS[kind]:
        if not _find(model, f"{folder}/{name}"):
            advice = "; `hf-noisy convert` makes that from .bin weights" if name == WEIGHTS else ""
            raise ValueError(f"it has no {folder}/{name}{advice}")
    module_class = getattr(_library(), kind)
    return module_class.load(str(model), subfolder=folder) if _NEEDS[kind] else module_class()


def _default_prompt(model: PathLike) -> str:
    config = _read_json(model, _PROMPTS)
    return config["prompts"][name] if (name := config.get("default_prompt_name")) else ""


@contextmanager
def _reading(model: PathLike) -> Iterator[None]:
    problem = f"Cannot read how {quoted(model, 200)} pools"
    try:
        yield
    except OSError as error:
        fix = "Try again later, or set HF_HUB_OFFLINE=1 to use only what has been downloaded"
        raise InputError(f"{problem}. {fix}. ({first_line(error)})") from error
    except (ValueError, LookupError, TypeError, AttributeError, RuntimeError, SafetensorError) as error:
        raise InputError(f"{problem}: {first_line(error)}. Choose another model.") from error


def _find(model: PathLike, name: str) -> Path | None:
    """A file of a folder or of a model on the Hub. Without a network, what has been downloaded must do."""
    if Path(model).is_dir():
        return path if (path := Path(model, name)).is_file() else None
    try:
        return Path(hf_hub_download(str(model), name))
    except (RemoteEntryNotFoundError, HFValidationError):
        return None
    except LocalEntryNotFoundError as error:
        if is_offline_mode() or try_to_load_from_cache(str(model), name) is _CACHED_NO_EXIST:
            return None
        if not isinstance(answer := error.__cause__, HfHubHTTPError):
            warnings.warn(f"The Hub cannot be reached, so {model} is taken to have no {name}.", stacklevel=1)
        # A mirror's 404 lacks the header by which the client knows a missing file.
        elif answer.response.status_code != 404:
            raise answer from None
        return None


def _read_json(model: PathLike, name: str) -> Any:
    return json.loads(path.read_bytes()) if (path := _find(model, name)) else {}
