"""Training less of a model, or without dropout."""

from typing import Any

from torch import nn

from ..errors import InputError


def layer_stack(model: Any) -> nn.ModuleList | None:
    """The model's first list of as many layers as its config counts. ALBERT, which repeats one layer, has none."""
    count = getattr(getattr(model, "config", None), "num_hidden_layers", None)
    return next((part for part in model.modules() if isinstance(part, nn.ModuleList) and len(part) == count), None)


def freeze_lower_layers(model: Any, count: int, *, but_words: bool) -> None:
    """Freeze the embeddings and the lowest layers. With `but_words`, the table of word embeddings stays as it is."""
    if (layers := layer_stack(model)) is None or count > len(layers):
        raise InputError(f"frozen_layers is {count}, but the model has {len(layers or ())} that can be frozen apart.")
    table = model.get_input_embeddings()
    trains_words = but_words and table.weight.requires_grad
    for part in (layers[:count], getattr(model.base_model, "embeddings", table)):
        part.requires_grad_(False)
    table.requires_grad_(trains_words)


def disable_dropout(model: nn.Module) -> None:
    """The config keeps its rates, so a saved model has them again."""
    for part in model.modules():
        if isinstance(part, nn.Dropout):
            part.p, vars(part)["usual_p"] = 0.0, vars(part).get("usual_p", part.p)


def restore_dropout(model: nn.Module) -> None:
    """Undo `disable_dropout`."""
    for part in model.modules():
        if isinstance(part, nn.Dropout):
            part.p = vars(part).pop("usual_p", part.p)
