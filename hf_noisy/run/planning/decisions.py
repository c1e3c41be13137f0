"""What a run decides where the user has not. A resumed run reads it all from its recipe, and decides nothing anew."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ...constants import BETA_MODES
from ...errors import InputError
from ...files import PathLike
from ...flags import option_names
from ...modeling import loading
from ...modeling.chunks import MAX_CHUNKS
from ...modeling.sentence_encoder import read_modules, usual_length
from ...trainers.methods import METHODS
from ..config import RunConfig
from ..inputs import Inputs
from .choice import choose_method
from .course import Course, default_course, knows_more
from .default_model import choose_models
from .defaults import HOUSEKEEPING, Size, fine_tuning_settings, hardware_defaults, sets_fine_tuning, short_settings

# Unless the user sets them, these are chosen anew when a run is resumed, perhaps on another machine.
HARDWARE = ("use_cpu", "bf16", "fp16")
# Each costs a forward pass and a training step, and beyond this many a student learns little more of its teacher.
_MOST_UNLABELLED = 20_000


class Approach(NamedTuple):
    """`embedder` is the teacher's encoder, if it is not the model. `options` are added to the user's."""

    method: str
    reason: str
    model: PathLike
    model_reason: str
    embedder: PathLike | None
    most_unlabelled: int
    options: Mapping[str, Any]


class Training(NamedTuple):
    """`settings` are the fields of the trainer's config. `tapt` has those of TAPT's, if the encoder is adapted."""

    settings: dict[str, Any]
    may_skip_fine_tuning: bool
    keep_best: bool
    tapt: dict[str, Any] | None
    course: Course


class Deciding:
    """By today's defaults."""

    def __init__(self, config: RunConfig, *, has_tapt_options: bool) -> None:
        self.config = config
        self.asks_for_tapt = bool(config.tapt or (config.tapt is None and has_tapt_options))

    def approach(self, inputs: Inputs, options: Mapping[str, Any]) -> Approach:
        config, added = self.config, dict[str, Any]()
        method, reason = config.method, "you asked for it"
        if method == "auto":
            method, reason = choose_method(inputs, options, has_matrix=config.noise_matrix is not None)
            added = dict(inputs.task.auto_options) if method in BETA_MODES else {}
        return Approach(
            method, reason, *choose_models(config, inputs, tapt=self.asks_for_tapt), _MOST_UNLABELLED, added
        )

    def training(self, approach: Approach, inputs: Inputs, options: Mapping[str, Any], run: Size) -> Training:
        config, task, model_config = self.config, inputs.task, loading.load_config(approach.model)
        fit_head = task.has_classes and not loading.knows_classes(model_config, inputs.train.classes)
        settings, is_taught = {"fit_head": fit_head, **options}, approach.method == "relabel" and knows_more(inputs)
        # A robust loss needs a long run to act, and only the teacher's features show how two texts relate.
        may_be_short = settings["fit_head"] and approach.method in ("relabel", *["ce"] * (not inputs.train.pairs))
        is_ours = may_be_short and not (sets_fine_tuning(options) or config.lora)
        course = (
            default_course(inputs, run.rows, model_config) if is_ours and approach.method == "relabel" else Course()
        )
        if may_be_short:
            settings = short_settings(settings, model_config, run, taught=is_taught, halves=course.halves)
        else:
            settings = fine_tuning_settings(settings, model_config, run)
        length, tokenizer = settings.get("max_length"), loading.load_tokenizer(approach.model)
        usual = length or usual_length(approach.model, on_cpu=settings["use_cpu"])
        settings["max_length"] = loading.choose_max_length(length, tokenizer, model_config, usual)
        settings.setdefault("max_chunks", MAX_CHUNKS if task.encoding().reads_chunks else 1)
        # A sentence encoder has no masked-LM head, and TAPT would undo what it was trained for.
        adapts = self.asks_for_tapt or (config.tapt is None and inputs.unlabeled and not read_modules(approach.model))
        return Training(
            settings,
            is_ours,
            # Noisy validation labels would pick the checkpoint that has unlearned the fewest of their mistakes.
            inputs.trusted_validation or not is_taught if config.early_stopping is None else config.early_stopping,
            {} if adapts else None,
            course,
        )


class Resuming(Deciding):
    """As the recipe says. What the user gives again is taken, so that the recipes differ if it has changed."""

    def __init__(self, config: RunConfig, begun: Mapping[str, Any], *, has_tapt_options: bool) -> None:
        super().__init__(config, has_tapt_options=has_tapt_options)
        self.begun = begun

    def approach(self, inputs: Inputs, options: Mapping[str, Any]) -> Approach:
        config, begun = self.config, self.begun
        if (model := config.model or begun.get("model")) is None:
            raise InputError(
                f"Cannot resume {config.folder}: it began with a model in a folder. Give that as --model."
            )
        return Approach(
            begun["method"] if config.method == "auto" else config.method,
            begun["reason"],
            model,
            begun["model_reason"],
            config.embedder or begun.get("embedder"),
            begun["unlabelled rows"],
            {"beta_min": "auto"} if begun.get("beta_min") == "auto" else {},
        )

    def training(self, approach: Approach, inputs: Inputs, options: Mapping[str, Any], run: Size) -> Training:
        config, begun = self.config, self.begun
        names = begun.keys() & option_names(METHODS[approach.method].trainer.config_class) - set(HARDWARE)
        stored = {name: begun[name] for name in names if (name, begun[name]) != ("beta_min", "auto")}
        tapt = begun["the settings of TAPT"]
        return Training(
            {**hardware_defaults(options, loading.load_config(approach.model)), **HOUSEKEEPING, **stored, **options},
            begun["may_skip_fine_tuning"],
            begun["keep_best"] if config.early_stopping is None else config.early_stopping,
            (tapt if isinstance(tapt, dict) else {})
            if self.asks_for_tapt or (config.tapt is None and begun["tapt"])
            else None,
            Course(*(begun[name] for name in Course._fields)),
        )
