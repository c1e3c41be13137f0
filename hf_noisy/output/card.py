"""A saved model's card."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from huggingface_hub import EvalResult, ModelCard, ModelCardData
from jinja2 import Environment, PackageLoader

from ..files import write_text
from ..model_folder import (
    ADAPTER_CONFIG,
    CARD_FILE,
    CONFIDENCE_FILE,
    CONFIG_FILE,
    MEAN_LAYER_KEY,
    OF_EACH_TEXT,
    read_info,
)
from ..tasks import task_named
from . import wording
from .card_metadata import language_codes, license_id

# Stands for the model in the usage snippet until a push gives it a name.
_PLACEHOLDER = "path/to/this/model"


_HUB_METRICS = {"accuracy": "accuracy", "macro_f1": "f1", "micro_f1": "micro_f1", "span_f1": "f1", "word_f1": "f1"}


def _plain(text: str) -> str:
    """Text that Markdown shows as it is, on one line."""
    return re.sub(
        r"[^\w ]|_", lambda match: f"&#{ord(match[0])};" if match[0].isascii() else match[0], " ".join(text.split())
    )


def write_card(
    folder: Path,
    info: dict[str, Any] | None = None,
    *,
    language: str | Sequence[str] | None = None,
    license: str | None = None,
    tags: str | Sequence[str] | None = None,
    **_: Any,
) -> None:
    """Write the card of the model in `folder`, from `info` or else from its `hf_noisy.json`.

    Other keywords of `Trainer.create_model_card` are accepted and not used.
    """
    info = info or read_info(folder)
    is_encoder, adapter = info["method"] == "tapt", (folder / ADAPTER_CONFIG).is_file()
    task = task_named(info.get("task"))
    evaluation = {split: info[split] for split in ("validation", "test") if info.get(split)}
    results = [
        EvalResult(task.hub_task, "custom", f"Own {split} data", metric, round(scores[name], 4), dataset_split=split)
        for split, scores in evaluation.items()
        for name, metric in _HUB_METRICS.items()
        if name in scores and not scores.get("only_training_rows")
    ]
    metadata = ModelCardData(
        base_model=info.get("base_model"),
        library_name="peft" if adapter else "transformers",
        pipeline_tag="fill-mask" if is_encoder else task.hub_task,
        language=language_codes(language or info["settings"].get("language")),
        license=license_id(license or info["settings"].get("license")),
        tags=[
            "hf-noisy",
            "tapt" if is_encoder else "noisy-labels",
            *([tags] if isinstance(tags, str) else tags or ()),
        ],
        eval_results=results or None,
        model_name="hf-noisy classifier" if results else None,
    )
    config = json.loads((folder / CONFIG_FILE).read_text(encoding="utf-8")) if (folder / CONFIG_FILE).is_file() else {}
    templates = Environment(loader=PackageLoader("hf_noisy.output"), trim_blocks=True, keep_trailing_newline=True)
    templates.filters.update(plain=_plain, percent=wording.percent, interval=wording.interval, scores=wording.scores)
    body = templates.get_template("model_card.md").render(
        info,
        settings={name: value for name, value in info["settings"].items() if name not in ("language", "license")},
        base=f"[{base}](https://huggingface.co/{base})" if (base := info.get("base_model")) else "A local model",
        classes=[str(name) for name in config.get("id2label", {}).values()] if task.has_classes else [],
        task=task,
        evaluation=evaluation,
        baseline=wording.baseline,
        weakest_classes=wording.weakest_classes,
        adapter=adapter,
        # Saving the model again removes that file, as further training undoes the calibration.
        calibration=info.get("calibration") if (folder / CONFIDENCE_FILE).is_file() else None,
        encoder_layers=config.get(MEAN_LAYER_KEY) and config.get("num_hidden_layers", config.get("n_layers", 0)) - 1,
        compares=config.get(MEAN_LAYER_KEY) == OF_EACH_TEXT,
        placeholder=_PLACEHOLDER,
    )
    write_text(folder / CARD_FILE, str(ModelCard(f"---\n{metadata.to_yaml()}\n---\n\n{body}")))


def card_for_repo(card: Path, repo_id: str) -> bytes:
    """The card as it is uploaded, with the repository's name in its usage snippet."""
    return card.read_bytes().replace(_PLACEHOLDER.encode(), repo_id.encode())
