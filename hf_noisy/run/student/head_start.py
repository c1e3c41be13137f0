"""A run's fitted head: where its features come from, and how much fine-tuning is worth adding to it."""

from typing import Any

import numpy as np

from ...constants import IGNORE_INDEX, NOT_CHECKED
from ...data.examples import Examples
from ...modeling.fitted_head import agreement, macro_f1, one_hot
from ...modeling.head_layers import HeadLayers
from ...modeling.sentence_encoder import Pooling
from ...modeling.wrapper import stock_model
from ...output.console import tell
from ...trainers.classification import ClassificationTrainer
from ...trainers.processes import on_main
from ..planning.plan import Plan

# A head that reaches this macro F1 on held-out rows leaves fine-tuning nothing to learn but the labels' mistakes.
_NOTHING_LEFT = 0.96


def fit_head(
    plan: Plan, trainer: ClassificationTrainer, rows: Examples, *, has_failed: bool = False
) -> dict[str, Any]:
    """Fit the head to the trainer's `rows`, and decide on fine-tuning. Say so, and return it for `metrics.json`."""
    # The estimate of accuracy needs the features of the answered rows.
    marks = plan.inputs.answers.marks if plan.inputs.task.one_per_row else []
    answered = np.flatnonzero(np.not_equal(marks, NOT_CHECKED))
    start = trainer.fit_head(_teachers_vectors(plan, trainer, rows), first=answered)
    logits, weights = trainer.encoding.choices(start.head.held_out), trainer.class_weights
    labels = one_hot(start.targets) * start.targets.sum(-1, keepdim=True)
    score = on_main(lambda: macro_f1(logits, labels))
    if has_failed:
        fine_tune, reason = False, "it was tried, and made the model worse than the head alone"
    elif not plan.may_skip_fine_tuning:
        fine_tune, reason = True, "the settings ask for it"
    elif score < _NOTHING_LEFT:
        fine_tune, reason = True, "it can learn what the head misses"
    else:
        fine_tune, reason = False, "it has nothing left to learn"
    if not fine_tune:
        trainer.args.num_train_epochs = 0
    verdict = "fine-tuning follows" if fine_tune else "there is no fine-tuning"
    tell("Head", f"fitted; macro F1 {score:.0%} against held-out training labels. So {verdict}: {reason}")
    if weights is not None and trainer.args.class_weights == "auto":
        tell("Head", "it passed over a rare class, so rare classes are given more weight")
    return {
        "held_out_macro_f1": score,
        "held_out_agreement": agreement(logits, start.targets),
        "class_weights": None if weights is None else dict(zip(rows.classes, weights.tolist(), strict=True)),
        "fine_tuned": fine_tune,
        "reason": reason,
    }


def fine_tuning_failed(plan: Plan, trainer: ClassificationTrainer) -> bool:
    """An encoder can collapse on noisy labels."""
    return is_unwatched(plan, trainer) and trainer.state.global_step > 0 and trainer.is_worse_than_head()


def is_unwatched(plan: Plan, trainer: ClassificationTrainer) -> bool:
    """Whether neither the user nor a validation file says how much to fine-tune."""
    return plan.may_skip_fine_tuning and not trainer.args.load_best_model_at_end


def _teachers_vectors(plan: Plan, trainer: ClassificationTrainer, rows: Examples) -> np.ndarray | None:
    """What the teacher's pass left in the cache, if that is what the head reads."""
    task = plan.inputs.task.taught()
    if plan.embedder_name is not None:
        return None
    embedder = plan.embedder()
    if trainer.encoding.by_word:
        tagged = rows.select([row for row, label in enumerate(rows.labels) if label != IGNORE_INDEX])
        return on_main(lambda: task.vectors(embedder, tagged)[task.flatten(tagged, tagged.labels) != IGNORE_INDEX])
    mode = HeadLayers(stock_model(trainer.model.model)).pooling
    if mode is None or embedder.modules.pooling != Pooling((mode,)):
        return None
    return on_main(lambda: embedder.pooled(*rows.text_columns))
