"""Loading pretrained models and tokenizers: safetensors only, in float32, with failures put into words."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import snapshot_download
from peft import PeftConfig, PeftModel
from safetensors import SafetensorError
from transformers import (
    MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING,
    AutoConfig,
    AutoModelForSeq2SeqLM,
    AutoModelForSequenceClassification,
    AutoTokenizer,
)

from ..cells import name_key
from ..errors import InputError, first_line, quoted
from ..files import PathLike
from ..model_folder import ADAPTER_CONFIG, ADAPTER_WEIGHTS, PICKLED_WEIGHTS, PUBLIC_FILES, read_info
from .mean_layer import without_mean_layer
from .pair_layer import has_pair_layer


@contextmanager
def _loading(name: PathLike) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, SafetensorError) as error:
        reason = first_line(error)
        fix = (
            "The folder needs config.json, a tokenizer and safetensors weights."
            if Path(name).exists()
            else "Check the name and your network connection (`hf auth login` for a private model), or give a folder."
        )
        if "model.safetensors" in reason and (any(Path(name).glob(PICKLED_WEIGHTS)) or not Path(name).exists()):
            fix = "If it has only .bin weights, copy it with `hf-noisy convert MODEL --output-dir DIR`."
        raise InputError(f"Cannot load the model {quoted(name, 200)}. {fix} ({reason})") from error


def local_folder(name: PathLike, files: Sequence[str] = PUBLIC_FILES) -> Path:
    """The folder itself, or the downloaded copy of a model on the Hub."""
    if Path(name).is_dir():
        return Path(name)
    with _loading(name):
        return Path(snapshot_download(str(name), allow_patterns=list(files)))


def load_config(name: PathLike) -> Any:
    read_info(Path(name))
    with _loading(name):
        return AutoConfig.from_pretrained(str(name), trust_remote_code=False)


def load_tokenizer(name: PathLike) -> Any:
    with _loading(name):
        tokenizer = AutoTokenizer.from_pretrained(str(name), trust_remote_code=False)
        # Without its files, a tokenizer loads all the same and knows no word.
        if len(tokenizer) <= len(tokenizer.all_special_ids):
            raise OSError("It has no tokenizer files.")
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token
    return tokenizer


def load_weights(auto_class: Any, name: PathLike, **kwargs: Any) -> tuple[Any, set[str]]:
    """A model, and the names of the weights that its checkpoint lacks."""
    with _loading(name):
        model, report = auto_class.from_pretrained(
            str(name),
            dtype=torch.float32,
            use_safetensors=True,
            trust_remote_code=False,
            # Otherwise a model on CUDA downloads compiled kernels from the Hub, and runs them.
            use_kernels=False,
            output_loading_info=True,
            **kwargs,
        )
    return model, set(report["missing_keys"])


def class_names(config: Any) -> list[str] | None:
    """A config's class names by id, unless they are the placeholders LABEL_0, LABEL_1 and so on."""
    names = [str(name) for _, name in sorted((getattr(config, "id2label", None) or {}).items())]
    return None if all(re.fullmatch(r"LABEL_\d+", name) for name in names) else names


def in_checkpoint_order(classes: Sequence[str], config: Any) -> list[str]:
    """The classes in the order of the checkpoint's classifier if it knows just these, else as they are."""
    spelling = {name_key(name): name for name in classes}
    known = [name_key(name) for name in class_names(config) or []]
    return [spelling[key] for key in known] if sorted(known) == sorted(spelling) else list(classes)


def knows_classes(config: Any, classes: Sequence[str]) -> bool:
    """Whether the checkpoint's classifier was trained for these classes, in this order."""
    return list(map(name_key, class_names(config) or [])) == list(map(name_key, classes))


def name_classes(config: Any, classes: Sequence[str]) -> None:
    config.id2label = dict(enumerate(classes))
    config.label2id = {name: index for index, name in enumerate(classes)}


def output_layers(model: Any) -> dict[str, torch.nn.Module]:
    """The layers with weights that a transformers classifier has on top of its encoder."""
    encoder = getattr(model, "base_model", model)
    if encoder is model or model.can_generate():
        return {}
    return {name: layer for name, layer in model.named_children() if layer is not encoder and list(layer.parameters())}


def _check_whole(name: PathLike) -> None:
    if Path(name, ADAPTER_CONFIG).is_file():
        raise InputError(f"{name} holds an adapter alone. To train further, start from a merged model.")


def check_generates(config: Any) -> None:
    if type(config) not in MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING:
        raise InputError(f"The task seq2seq needs an encoder-decoder model, such as a T5, not {config.model_type!r}.")


def load_generator(name: PathLike) -> Any:
    _check_whole(name)
    return load_weights(AutoModelForSeq2SeqLM, name, config=load_config(name))[0]


def load_classifier(name: PathLike, classes: Sequence[str], auto_class: Any, problem_type: str | None) -> Any:
    """A classifier for `classes`. The checkpoint's output layers are kept only if they were made for them."""
    _check_whole(name)
    config = load_config(name)
    other_classes = class_names(config) is not None and not knows_classes(config, classes)
    if auto_class is not AutoModelForSequenceClassification or (other_classes and has_pair_layer(config)):
        without_mean_layer(config)
    name_classes(config, classes)
    config.problem_type = problem_type
    model, _ = load_weights(auto_class, name, config=config, ignore_mismatched_sizes=True)
    if other_classes:
        reset_classifier(model)
    return model


def last_linear(model: Any) -> torch.nn.Linear:
    """The layer that names the classes."""
    layers = output_layers(model).values() or [model]
    return [module for layer in layers for module in layer.modules() if isinstance(module, torch.nn.Linear)][-1]


def reset_classifier(model: Any) -> None:
    """Draw new weights for the last linear layer."""
    last = last_linear(model)
    torch.nn.init.normal_(last.weight, std=0.02)
    if last.bias is not None:
        torch.nn.init.zeros_(last.bias)


def load_trained(name: PathLike, auto_class: Any) -> Any:
    """A model that is ready to predict, saved whole or as an adapter."""
    config = load_config(name)
    if Path(name, ADAPTER_CONFIG).is_file():
        if not Path(name, ADAPTER_WEIGHTS).is_file():
            raise InputError(f"{name} has no {ADAPTER_WEIGHTS}. Pickled weights are never loaded.")
        base = PeftConfig.from_pretrained(str(name)).base_model_name_or_path
        model, _ = load_weights(auto_class, base, config=config, ignore_mismatched_sizes=True)
        return PeftModel.from_pretrained(model, str(name))
    model, missing = load_weights(auto_class, name, config=config)
    if missing:
        raise InputError(f"{name} is not a trained classifier. Train it first: hf-noisy train FILE --model {name}")
    return model


def public_name(name: PathLike) -> str | None:
    """The Hub name of a model, or of the one that a folder of ours was trained from. Never a local path."""
    if Path(name).exists():
        return read_info(Path(name)).get("base_model")
    return str(name) if re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", str(name)) else None


def choose_max_length(requested: int | None, tokenizer: Any, config: Any, usual: int = 512) -> int:
    limit = _token_limit(tokenizer, config)
    if (requested or 0) > limit:
        raise InputError(f"max_length is {requested}, but the model reads at most {limit} tokens. Lower it.")
    return requested or min(limit, usual)


def _token_limit(tokenizer: Any, config: Any) -> int:
    """The most tokens that the model can read."""
    # XLNet has no limit, and says so with −1.
    positions = max(getattr(config, "max_position_embeddings", None) or 0, 0) or 512
    if tokenizer.model_max_length <= positions:
        return tokenizer.model_max_length
    # RoBERTa and its kin count positions from after the padding id.
    offset = any(family in getattr(config, "model_type", "") for family in ("roberta", "camembert", "mpnet"))
    return positions - (config.pad_token_id + 1 if offset else 0)
