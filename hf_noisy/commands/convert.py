"""Copy a model that has only .bin weights into a folder that hf-noisy can load."""

import pickle
import shutil
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError, first_line, quoted
from ..files import check_new_file, staged
from ..flags import REQUIRED, option
from ..model_folder import CONFIG_FILE, PICKLED_WEIGHTS, PUBLIC_FILES, WEIGHTS, public_files
from ..output.console import tell
from ..run.summary import command


@dataclass(frozen=True, kw_only=True)
class ConvertConfig:
    model: str = option(REQUIRED, "a Hub name or a folder", positional=True, metavar="MODEL")
    output_dir: Path = option(REQUIRED, "a new folder for the copy", metavar="DIR")


def main(config: ConvertConfig) -> None:
    """This is the one place that opens a pickle from a model, and it reads nothing but tensors from it."""
    check_new_file(config.output_dir)

    from ..modeling.loading import local_folder
    from ..modeling.sentence_encoder import SENTENCE_FILES, module_folders

    modules = module_folders(config.model)
    in_modules = [f"{folder}/{name}" for folder in modules for name in (CONFIG_FILE, WEIGHTS, PICKLED_WEIGHTS)]
    source = local_folder(config.model, [*PUBLIC_FILES, *SENTENCE_FILES, PICKLED_WEIGHTS, *in_modules])
    folders = [source, *(source / folder for folder in modules)]
    if not (pickled := [folder for folder in folders if _has_only_pickles(folder)]):
        raise InputError(f"{quoted(config.model, 200)} has no .bin weights that need converting. Give it as --model.")
    with staged(config.output_dir) as partial:
        for folder in folders:
            (copy := partial / folder.relative_to(source)).mkdir(parents=True, exist_ok=True)
            for file in filter(Path.is_file, [*public_files(folder), *(folder / name for name in SENTENCE_FILES)]):
                shutil.copyfile(file, copy / file.name)
            if folder in pickled:
                _convert_weights(folder, copy / WEIGHTS)
    tell("Next", command("train", "FILE", "--model", config.output_dir, "--output-dir", "run"))


def _has_only_pickles(folder: Path) -> bool:
    return any(folder.glob(PICKLED_WEIGHTS)) and not any(folder.glob("model*.safetensors"))


def _convert_weights(source: Path, target: Path) -> None:
    import torch
    from safetensors.torch import save_file

    weights: dict[str, torch.Tensor] = {}
    for file in sorted(source.glob(PICKLED_WEIGHTS)):
        try:
            # Tied weights share their memory, which safetensors does not allow.
            tensors = torch.load(file, map_location="cpu", weights_only=True).items()
            weights |= {name: tensor.clone(memory_format=torch.contiguous_format) for name, tensor in tensors}
        except (pickle.UnpicklingError, RuntimeError, EOFError, AttributeError) as error:
            raise InputError(
                f"{file.name} is damaged, or holds more than weights, and is not loaded. Choose another model. "
                f"({first_line(error)[:100]})"
            ) from error
    save_file(weights, target, metadata={"format": "pt"})
