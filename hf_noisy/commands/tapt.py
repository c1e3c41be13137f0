"""Continue an encoder's pre-training on your texts."""

import shutil
from dataclasses import dataclass

from ..constants import DEFAULT_MODEL
from ..data.config import TextConfig
from ..flags import option_names
from ..model_folder import INFO_FILE, PUBLIC_FILES
from ..output.console import quiet_libraries, tell
from ..run.config import TrainingConfig
from ..run.data_config import CorpusConfig
from ..run.reading import read_texts, read_unlabeled
from ..run.storage.folder import CHECKPOINTS, RECIPE
from ..run.storage.workspace import begun_with, check_folder, claimed
from ..run.summary import command
from ..trainers.processes import join, on_main

_CONTENTS = (CHECKPOINTS, RECIPE, *PUBLIC_FILES)


@dataclass(frozen=True, kw_only=True)
class AdaptConfig(TrainingConfig, TextConfig, CorpusConfig):
    """FILE may also be a .txt file with one text a line."""


def main(config: AdaptConfig) -> None:
    folder = config.folder
    check_folder(folder, resume=config.resume, contents=_CONTENTS)
    texts = read_texts(config.files()["train"], config.columns, config.task)
    texts += read_unlabeled(config.unlabeled, config.columns, config.task)

    from ..output.hub import Destination
    from ..run.adaptation import Adaptation
    from ..run.planning.decisions import HARDWARE
    from ..run.planning.training_arguments import typed_for_tapt
    from ..trainers.tapt import TaptConfig

    with quiet_libraries():
        arguments = typed_for_tapt(config.training_arguments)
        destination = Destination.take_from(arguments, folder)
        join(**arguments)
        begun = on_main(lambda: begun_with(folder))
        arguments = {name: begun[name] for name in begun.keys() & option_names(TaptConfig) - set(HARDWARE)} | arguments
        adaptation = Adaptation(texts, config.model or DEFAULT_MODEL, arguments, lora=config.lora)
        with claimed(folder, adaptation.recipe(), resume=config.resume, contents=_CONTENTS):
            if on_main(lambda: (folder / CHECKPOINTS).exists() or not (folder / INFO_FILE).exists()):
                adaptation.run(folder, folder / CHECKPOINTS)
                on_main(lambda: shutil.rmtree(folder / CHECKPOINTS))
        if destination:
            on_main(lambda: destination.push(folder))
    tell("Next", command("train", "FILE", "--model", config.output_dir, "--output-dir", "run"))
