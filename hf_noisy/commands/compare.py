"""Compare methods over several seeds. Repeat the command to go on after an interruption."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import InputError, check_choice, check_range
from ..files import check_writable, read_versioned, write_versioned
from ..flags import option, option_names
from ..output import wording
from ..output.console import is_main_process, quiet_libraries, silenced, tell
from ..output.leaderboard import Variant, show_comparison, write_comparison
from ..run.config import RunConfig
from ..run.inputs import Inputs, with_validation
from ..run.reading import describe_inputs, read_inputs
from ..trainers.methods import METHOD_NAMES
from .train import train_on

# Cross-entropy that keeps its last model, whatever the validation labels say.
NO_STOPPING = "ce_no_early_stopping"
TABLE, PLOT, _MARKER = "comparison.csv", "curves.png", "comparison.json"
_FORMAT_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class CompareConfig(RunConfig):
    methods: Sequence[str] = option(
        (),
        f"methods of `train`, or {NO_STOPPING}",
        type=lambda names: names.replace(",", " ").split(),
        metavar="A,B",
        required=True,
    )
    seeds: int = option(3, "how many runs of each; 3 by default", metavar="N")
    tapt: bool | None = option(False, "run each method both with and without TAPT")


def main(config: CompareConfig) -> None:
    variants = compare(config)
    if is_main_process():
        write_comparison(variants, config.folder / TABLE, config.folder / PLOT)
    show_comparison(variants)
    tell("Wrote", f"{config.folder / TABLE} and {config.folder / PLOT}")


def compare(config: CompareConfig) -> list[Variant]:
    """One run for each method, seed and use of TAPT, as far as the output folder lacks it."""
    check_range("seeds", config.seeds, 1)
    for method in config.methods or [""]:
        check_choice("A name in --methods", method, (*METHOD_NAMES, NO_STOPPING))
    if config.training_arguments.get("push_to_hub"):
        raise InputError("compare uploads nothing. Push the winner's run afterwards, with `hf-noisy push`.")
    _check_folder(config.folder)
    given = read_inputs(config)
    inputs = with_validation(given)
    runs = dict(_run_configs(config, inputs))
    if given.validation is None:
        tell("Validation", "no file was given, so a tenth of the rows is held out")
    describe_inputs(inputs)

    from ..run.planning.choice import options_for
    from ..run.planning.plan import lend_validation_rows, make_plan
    from ..run.planning.training_arguments import split_tapt, typed_for_run

    arguments = typed_for_run(config.training_arguments)
    first_seed = arguments.pop("seed", 0)
    shared, _ = split_tapt(arguments)
    for_tapt = {name: value for name, value in arguments.items() if name not in shared}
    if {"auto", "relabel"} & set(config.methods):
        # Every method is then validated on the same remaining rows.
        inputs = lend_validation_rows(inputs)
    for name, run in runs.items():
        own = shared if run.method == "auto" else options_for(run.method, shared, warn=False)
        runs[name] = run = replace(run, training_arguments=own | (for_tapt if run.tapt else {}))
        with quiet_libraries(), silenced():
            make_plan(run, inputs, run.training_arguments, {})

    if is_main_process():
        write_versioned(config.folder / _MARKER, {}, _FORMAT_VERSION)
    variants = [Variant(name.removesuffix("+tapt"), bool(run.tapt), []) for name, run in runs.items()]
    for seed in range(first_seed, first_seed + config.seeds):
        for variant, (name, run) in zip(variants, runs.items(), strict=True):
            folder, seeded = config.folder / name / f"seed-{seed}", run.training_arguments | {"seed": seed}
            with silenced():
                metrics = train_on(inputs, replace(run, output_dir=folder, training_arguments=seeded)).metrics
            variant.runs.append(metrics)
            tell("Finished", f"{name}, seed {seed}: validation {wording.scores(metrics['validation'])}")
    return variants


def _check_folder(folder: Path) -> None:
    if (folder / _MARKER).is_file():
        read_versioned(folder / _MARKER, _FORMAT_VERSION)
    elif folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} already holds something that is not a comparison. Choose another --output-dir.")
    check_writable(folder)


def _run_configs(config: CompareConfig, inputs: Inputs) -> Iterator[tuple[str, RunConfig]]:
    shared = {name: getattr(config, name) for name in option_names(RunConfig)}
    for method in config.methods:
        run = replace(
            RunConfig(**shared),
            method="ce" if method == NO_STOPPING else method,
            early_stopping=False if method == NO_STOPPING else config.early_stopping,
            noise_matrix=config.noise_matrix if method == "noise_matrix" else None,
            tapt=False,
            estimate_accuracy=False,
            resume=True,
        ).checked_against(inputs)
        yield method, run
        if config.tapt:
            yield f"{method}+tapt", replace(run, tapt=True)
