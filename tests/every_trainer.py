"""Trains with every trainer at a total batch of 8, and saves the weights and the scores. A launcher may start it."""

import os
import sys
from pathlib import Path

from peft import LoraConfig
from support import TRAINERS, make_dataset, make_trainer


def train_all(model, folder):
    processes = int(os.environ.get("WORLD_SIZE", 1))
    settings = {"per_device_train_batch_size": 8 // processes, "num_train_epochs": 2, "save_strategy": "epoch"}
    settings.update(optim="sgd", learning_rate=0.1, head_learning_rate=0.1)
    for name in (*TRAINERS, "lora"):
        method = "iterative" if name == "lora" else name
        own = {key: value for key, value in settings.items() if "head" not in key or TRAINERS[method][0] == "Noisy"}
        data = {"train_dataset": make_dataset(27, noise=0.3, marked=11), "eval_dataset": make_dataset(7, seed=1)}
        trainer = make_trainer(
            method, model, Path(folder, name), own, peft_config=LoraConfig(r=2) if name == "lora" else None, **data
        )
        assert trainer.args.world_size == processes
        trainer.train()
        trainer.save_model()
        trainer.save_metrics("eval", trainer.evaluate())
        if method != "tapt":
            trainer.score_labels().to_json(Path(folder, name, f"scores-{trainer.args.process_index}.jsonl"))


if __name__ == "__main__":
    train_all(*sys.argv[1:])
