"""Adapt an encoder to the training texts with `TaptTrainer`, and then fine-tune it as run_classification.py does.

python scripts/tapt_then_finetune.py --model_name_or_path google-bert/bert-base-multilingual-cased \\
    --train_file train.csv --tapt_epochs 5 --loss_type ce --output_dir out
"""

from dataclasses import dataclass
from pathlib import Path

from run_classification import ScriptArguments, fine_tune
from transformers import HfArgumentParser

from hf_noisy import NoisyConfig, TaptConfig, TaptTrainer


@dataclass
class TaptArguments(ScriptArguments):
    tapt_epochs: float = 5
    tapt_learning_rate: float = 1e-4


def adapt(script: TaptArguments, args: NoisyConfig) -> str:
    folder = str(Path(args.output_dir, "encoder"))
    shared = ("per_device_train_batch_size", "max_length", "use_cpu", "bf16", "fp16", "seed")
    config = TaptConfig(
        folder,
        num_train_epochs=script.tapt_epochs,
        learning_rate=script.tapt_learning_rate,
        warmup_steps=0.1,
        save_strategy="no",
        **{name: getattr(args, name) for name in shared},
    )
    trainer = TaptTrainer(script.model_name_or_path, config, train_dataset=script.read(script.train_file))
    trainer.train()
    trainer.save_model()
    return folder


if __name__ == "__main__":
    script, args = HfArgumentParser((TaptArguments, NoisyConfig), allow_abbrev=False).parse_args_into_dataclasses()
    fine_tune(adapt(script, args), script, args)
