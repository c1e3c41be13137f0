"""Fine-tune a text classifier on noisy labels with `NoisyTrainer`. Copy this script, and make it your own.

    python scripts/run_classification.py --model_name_or_path albert/albert-base-v2 --train_file train.csv \\
        --validation_file validation.csv --beta_mode joint --output_dir out

Every field of `NoisyConfig`, and so of `TrainingArguments`, is a flag. For files in other shapes, review sheets and a
report, use `hf-noisy train`.
"""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
from datasets import Dataset
from transformers import HfArgumentParser

from hf_noisy import NoisyConfig, NoisyTrainer


@dataclass
class ScriptArguments:
    model_name_or_path: str = field(metadata={"help": "A Hub name or a folder."})
    train_file: str = field(metadata={"help": "A .csv, .tsv or .jsonl file. It may have an `is_correct` column."})
    validation_file: str | None = None
    text_column: str = "text"
    label_column: str = "label"

    def read(self, path: str | None) -> Dataset | None:
        if path is None:
            return None
        if path.endswith(".jsonl"):
            table = pd.read_json(path, lines=True, dtype=False)
        else:
            # As strings, so that the text "null" and the label "01" stay what they are.
            table = pd.read_csv(path, sep="\t" if path.endswith(".tsv") else ",", dtype=str, keep_default_na=False)
        rows = table.filter(["is_correct"]).assign(text=table[self.text_column], label=table[self.label_column])
        return Dataset.from_pandas(rows)


def fine_tune(model: str, script: ScriptArguments, args: NoisyConfig) -> None:
    train, validation = script.read(script.train_file), script.read(script.validation_file)
    trainer = NoisyTrainer(model, args, train_dataset=train, eval_dataset=validation)
    trainer.train(resume_from_checkpoint=args.resume_from_checkpoint)
    trainer.save_model(Path(args.output_dir, "model"))
    if validation is not None:
        trainer.save_metrics("eval", trainer.evaluate())
    scores = trainer.score_labels()
    if trainer.is_world_process_zero():
        scores.to_json(Path(args.output_dir, "scores.jsonl"))


if __name__ == "__main__":
    script, args = HfArgumentParser((ScriptArguments, NoisyConfig), allow_abbrev=False).parse_args_into_dataclasses()
    fine_tune(script.model_name_or_path, script, args)
