"""Fine-tune transformers on labels that cannot be trusted, and find the wrong ones.

Names are imported on first use, so that `import hf_noisy` does not load torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .version import __version__ as __version__

if TYPE_CHECKING:
    from . import losses as losses
    from .errors import InputError as InputError
    from .errors import RunError as RunError
    from .modeling.collator import DataCollatorForNoisyLabels as DataCollatorForNoisyLabels
    from .modeling.configs import CoTeachingConfig as CoTeachingConfig
    from .modeling.configs import LabelSmoothingConfig as LabelSmoothingConfig
    from .modeling.configs import NoiseMatrixConfig as NoiseMatrixConfig
    from .modeling.configs import NoisyConfig as NoisyConfig
    from .modeling.configs import RelabelConfig as RelabelConfig
    from .modeling.configs import TaptConfig as TaptConfig
    from .modeling.noisy_model import NoisyModel as NoisyModel
    from .modeling.quality_head import QualityHead as QualityHead
    from .pipeline.fitting import fit as fit
    from .pipeline.run import Run as Run
    from .trainers.co_teaching import CoTeachingTrainer as CoTeachingTrainer
    from .trainers.label_smoothing import LabelSmoothingTrainer as LabelSmoothingTrainer
    from .trainers.noise_matrix import NoiseMatrixTrainer as NoiseMatrixTrainer
    from .trainers.noisy import NoisyTrainer as NoisyTrainer
    from .trainers.relabel import RelabelTrainer as RelabelTrainer
    from .trainers.tapt import TaptTrainer as TaptTrainer

_MODULES = {
    "CoTeachingConfig": "modeling.configs",
    "CoTeachingTrainer": "trainers.co_teaching",
    "DataCollatorForNoisyLabels": "modeling.collator",
    "InputError": "errors",
    "LabelSmoothingConfig": "modeling.configs",
    "LabelSmoothingTrainer": "trainers.label_smoothing",
    "NoiseMatrixConfig": "modeling.configs",
    "NoiseMatrixTrainer": "trainers.noise_matrix",
    "NoisyConfig": "modeling.configs",
    "NoisyModel": "modeling.noisy_model",
    "NoisyTrainer": "trainers.noisy",
    "QualityHead": "modeling.quality_head",
    "RelabelConfig": "modeling.configs",
    "RelabelTrainer": "trainers.relabel",
    "Run": "pipeline.run",
    "RunError": "errors",
    "TaptConfig": "modeling.configs",
    "TaptTrainer": "trainers.tapt",
    "fit": "pipeline.fitting",
}

__all__ = [*_MODULES, "losses"]


def __getattr__(name: str) -> Any:
    if name == "losses":
        return import_module(".losses", __name__)
    if name in _MODULES:
        return getattr(import_module(f".{_MODULES[name]}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
