"""Rank the labels and write a report, from one pass over the texts and without any training."""

import os
import time
from dataclasses import dataclass, replace
from functools import partial

from ..errors import InputError, check_range
from ..files import PathLike
from ..flags import option
from ..output.console import quiet_libraries
from ..run.config import FolderConfig
from ..run.data_config import DataConfig
from ..run.first_labels import with_first_labels
from ..run.reading import describe_inputs, read_inputs
from ..run.storage.folder import AUDIT, METRICS, RunFolder
from ..run.storage.workspace import begun_with, check_folder, claimed
from ..run.summary import show_run
from ..trainers.processes import join, on_main


@dataclass(frozen=True, kw_only=True)
class AuditConfig(FolderConfig, DataConfig):
    model: PathLike | None = option(None, "the embedder: a Hub name or a folder; by default, one that suits the texts")
    max_length: int | None = option(None, "how many tokens of a text are read at once", metavar="TOKENS")
    max_chunks: int | None = option(None, "in how many chunks a longer text may be read; 8 by default", metavar="N")
    seed: int = option(42, "for the teacher's folds")
    use_cpu: bool = option(False, "leave a GPU alone")

    def check(self) -> None:
        self.task_facts.taught()
        if not isinstance(self.model, str | os.PathLike | None):
            raise InputError("model must be a Hub name or a folder.")
        check_range("seed", self.seed, 0, 2**32 - 1)
        check_range("max_length", 4 if self.max_length is None else self.max_length, 4)
        check_range("max_chunks", 1 if self.max_chunks is None else self.max_chunks, 1)


def main(config: AuditConfig) -> None:
    show_run(audit(config))


def audit(config: AuditConfig) -> RunFolder:
    config.check()
    folder = config.folder
    # An audit that was stopped while it wrote its results is simply done again.
    unfinished = AUDIT in begun_with(folder) and not (folder / METRICS).exists()
    if (folder / METRICS).exists():
        raise InputError(f"{folder} already holds a run. Choose another --output-dir.")
    check_folder(folder, resume=unfinished)
    first_labels = partial(with_first_labels, model=config.model, use_cpu=config.use_cpu)
    inputs, started = read_inputs(config, first_labels), time.monotonic()
    task = inputs.task.taught()
    if inputs.trusted_validation:
        inputs = replace(inputs, trusted=inputs.validation)
    describe_inputs(inputs)

    from ..modeling.chunks import MAX_CHUNKS, Chunker
    from ..run.estimates import estimate_noise
    from ..run.lengths import tell_length
    from ..run.planning.default_model import choose_embedder
    from ..run.planning.token_check import check_tokens
    from ..run.scores import score_rows
    from ..run.sharing import embedding_together
    from ..run.storage.results import repeatable_options, write_results
    from ..run.teaching import describe_embedder, describe_lesson, open_embedder, teach

    def write() -> None:
        teacher, judgement = teach(inputs, embedder, config.seed)
        judged = replace(inputs, judgement=judgement)
        found = {
            "method": AUDIT,
            "model": str(model),
            "options": repeatable_options(config),
            "embedder": describe_embedder(embedder),
            "teacher": describe_lesson(teacher.lesson, task, has_votes=inputs.train.votes is not None),
            "estimates": estimate_noise(judged),
        }
        scores = score_rows(task, inputs.train, teacher.lesson.posterior)
        write_results(folder, judged, teacher, scores, found, started)

    join(use_cpu=config.use_cpu)
    with quiet_libraries():
        model = choose_embedder(inputs.train, config.model)
        max_chunks = (config.max_chunks or MAX_CHUNKS) if task.encoding().reads_chunks else 1
        embedder = open_embedder(model, max_length=config.max_length, max_chunks=max_chunks, use_cpu=config.use_cpu)
        check_tokens(embedder.tokenizer, inputs.train, embedder.max_length)
        tell_length(task, inputs.train, Chunker(embedder.tokenizer, embedder.max_length, max_chunks))
        with claimed(folder, {AUDIT: True}, resume=unfinished):
            embedding_together(embedder, write)
    return on_main(lambda: RunFolder.load(folder))
