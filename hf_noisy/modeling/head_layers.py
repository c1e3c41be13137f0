"""The layers between a classifier's encoder and its logits, and how a fitted head is written into them."""

import warnings
from operator import attrgetter
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ..errors import InputError
from .fitted_head import FittedHead, centre_and_spread
from .freezing import layer_stack
from .loading import last_linear, output_layers
from .mean_layer import add_mean_layer, can_add_mean_layer, has_mean_layer
from .pair_layer import has_pair_layer
from .sentence_encoder import read_modules
from .wrapper import logits_of

# The spread of the dense layer's outputs. So near to 0, a tanh is almost linear.
_SPREAD = 0.3
# The key in a model's config that says that its dense layer only passes the features on.
_MARK = "has_fitted_head"


class _Dense(NamedTuple):
    """A sequence classifier's dense layer, which reads the first token. The `offset` keeps a ReLU from cutting."""

    path: str
    activation: Any = torch.tanh
    offset: float = 0.0


_DENSE = {
    **dict.fromkeys(("Camembert", "MPNet", "Roberta", "XLMRoberta"), _Dense("classifier.dense")),
    "Albert": _Dense("albert.pooler"),
    "Bert": _Dense("bert.pooler.dense"),
    "DistilBert": _Dense("pre_classifier", torch.relu, _SPREAD),
    "Electra": _Dense("classifier.dense", nn.functional.gelu, _SPREAD),
}


class HeadLayers:
    """The `output` layer of a classifier and, in the families that we know, the `dense` layer before it.

    A new dense layer is random, and would blur the features. So it is set to pass them on, centred and scaled.
    """

    def __init__(self, model: Any) -> None:
        self.model, self.output = model, last_linear(model)
        self._kind = _DENSE.get(type(model).__name__.removesuffix("ForSequenceClassification"))
        self.dense = attrgetter(self._kind.path)(model) if self._kind else None

    def prepare(self, *, may_grow: bool) -> None:
        """Have a sequence classifier read the mean of its tokens, unless its encoder was trained on the first one.

        Most families need one more layer for that, which only a model that `may_grow` gets.
        """
        config = getattr(self.model, "config", None)
        if config is None or not type(self.model).__name__.endswith("ForSequenceClassification"):
            return
        setattr(config, _MARK, True)
        if has_mean_layer(config) or _trained_on_first_token(self.model.name_or_path):
            return
        if hasattr(config, "classifier_pooling"):
            config.classifier_pooling = "mean"
        elif may_grow and can_add_mean_layer(config):
            add_mean_layer(self.model)

    def freeze_fixed_parts(self) -> None:
        """The mean layer and the dense layer amplify what passes through them, so an update would upset the head."""
        if has_mean_layer(self.model.config) and (layers := layer_stack(self.model)):
            layers[-1].requires_grad_(False)
        if self.dense is not None:
            self.dense.requires_grad_(False)

    def thaw(self) -> None:
        """Let the dense layer be trained again."""
        if self.dense is not None:
            self.dense.requires_grad_(True)

    @property
    def pooling(self) -> str | None:
        """The mode of `Pooling` under which `Embedder.pooled` gives what `read` does, if there is one."""
        if has_pair_layer(self.model.config):
            return None
        return self._kind and ("mean" if has_mean_layer(self.model.config) else "cls")

    def read(self, network: nn.Module, inputs: dict[str, Any]) -> Tensor:
        """The frozen features of a batch: what the first of these layers is given, for each text or token."""
        if self.dense is None:
            # In the place of the logits, they are pooled as those would be: by the last token in a decoder.
            with self.output.register_forward_hook(lambda layer, args, logits: args[0]):
                return logits_of(network(**inputs))
        seen: list[Tensor] = []
        with self.dense.register_forward_pre_hook(lambda layer, args: seen.append(args[0])):
            network(**inputs)
        return seen[0]

    @torch.no_grad()
    def pass_on(self, features: Tensor) -> Tensor:
        """Set the dense layer for features such as these, and return what the output layer will read of them."""
        if self.dense is None or self._kind is None:
            return features
        centre, spread = centre_and_spread(features)
        scale = _SPREAD / spread
        shift = self._kind.offset - centre * scale
        self.dense.weight.copy_(scale.diag())
        self.dense.bias.copy_(shift)
        return self._kind.activation(features * scale + shift)

    @torch.no_grad()
    def write(self, head: FittedHead, features: Tensor) -> None:
        """A layer without a bias gets it through a direction in which the `features` are nearly constant."""
        self.output.weight.copy_(head.weight)
        if self.output.bias is not None:
            self.output.bias.copy_(head.bias)
            return
        rows = features.cpu().double()
        gram = rows.T @ rows
        constant = torch.linalg.solve(gram + 1e-6 * gram.diagonal().mean() * torch.eye(len(gram)), rows.sum(0))
        self.output.weight.add_(torch.outer(head.bias, constant.to(head.bias)))


def has_new_head(model: Any) -> bool:
    """Whether this is a stock classifier whose output layer is still random, and whose head is all to be trained."""
    is_stock = type(model).__module__.startswith("transformers.") and not getattr(model, "is_quantized", False)
    if not (is_stock and output_layers(model)):
        return False
    head = HeadLayers(model)
    if not all(layer.weight.requires_grad for layer in (head.output, head.dense) if layer is not None):
        return False
    if head.output.bias is None:
        return not has_fitted_head(model.config) and type(model).__name__ not in (model.config.architectures or ())
    # Transformers starts every bias at 0, and any training moves it.
    return not head.output.bias.any()


def has_fitted_head(config: Any) -> bool:
    return getattr(config, _MARK, False)


def _trained_on_first_token(model: str) -> bool:
    try:
        return bool(model and (modules := read_modules(model)) and modules.pooling.modes == ("cls",))
    except InputError as error:
        warnings.warn(f"The head will read the mean of the tokens. {error}", stacklevel=2)
        return False
