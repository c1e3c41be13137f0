"""Train a model, rank the labels and write a report."""

from dataclasses import replace
from functools import partial

from ..constants import NAMED_DATASETS
from ..errors import InputError, memory_advice
from ..files import unused_path
from ..output.console import quiet_libraries
from ..run.config import RunConfig
from ..run.first_labels import with_first_labels
from ..run.inputs import Inputs
from ..run.reading import describe_inputs, read_inputs
from ..run.storage.folder import AUDIT, RunFolder
from ..run.storage.workspace import begun_with, check_folder
from ..run.summary import show_run


def main(config: RunConfig) -> None:
    show_run(train(config))


def train(config: RunConfig) -> RunFolder:
    config.check()
    if config.next_free:
        config = replace(config, output_dir=unused_path(config.folder))
    if AUDIT in (begun := begun_with(config.folder)):
        raise InputError(f"{config.folder} already holds an audit. Give train another --output-dir.")
    check_folder(config.folder, resume=config.resume)
    use_cpu = bool(config.training_arguments.get("use_cpu"))
    first_labels = partial(with_first_labels, model=config.embedder or config.model, use_cpu=use_cpu)
    inputs = read_inputs(config, first_labels, begun)
    if config.dataset is not None:
        arguments = {"language": NAMED_DATASETS[config.dataset], **config.training_arguments}
        config = replace(config, training_arguments=arguments)
    return train_on(inputs, config)


def train_on(inputs: Inputs, config: RunConfig) -> RunFolder:
    config = config.checked_against(inputs)
    describe_inputs(inputs)

    from ..run.stages import execute

    with quiet_libraries(), memory_advice("Lower --per-device-eval-batch-size or --max-length."):
        return execute(config, inputs)
