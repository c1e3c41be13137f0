"""Tiny models and made-up rows that the tests share."""

import csv
import os
import random
import subprocess
import sys
from pathlib import Path

import torch
import transformers
from datasets import Dataset
from safetensors.torch import load_file
from tokenizers import Tokenizer, models, pre_tokenizers, processors

import hf_noisy

ROOT = Path(__file__).parents[1]
SHARED_DATA = ROOT.parent / "shared" / "data"

WORDS = {
    "food": ["bread", "rice", "soup", "yam", "bean", "stew"],
    "sport": ["goal", "match", "team", "race", "coach", "ball"],
    "tech": ["chip", "code", "robot", "data", "wire", "phone"],
}
CLASSES = list(WORDS)
FILLER = ["the", "a", "new", "old", "big", "good", "today", "here", "very", "some"]
SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
# Most of the vocabulary is never used, as in a real multilingual model.
VOCABULARY = [*SPECIAL, ".", *FILLER, *(w for words in WORDS.values() for w in words), *(f"w{n}" for n in range(60))]

FAMILIES = {
    "albert": {"embedding_size": 16},
    "bert": {},
    "roberta": {},
    "xlm-roberta": {},
    "distilbert": {"hidden_dim": 32},
    "modernbert": {"cls_token_id": 2, "sep_token_id": 3},
    "gpt2": {},
}


def make_tokenizer(family="bert"):
    backend = Tokenizer(models.WordLevel({word: index for index, word in enumerate(VOCABULARY)}, "[UNK]"))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    if family == "gpt2":
        return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="[SEP]", model_max_length=48)
    backend.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    types = ["token_type_ids"] if family in ("bert", "albert") else []
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend,
        **dict(zip(["pad_token", "unk_token", "cls_token", "sep_token", "mask_token"], SPECIAL, strict=True)),
        model_max_length=48,
        model_input_names=["input_ids", *types, "attention_mask"],
    )


def save_tiny_model(folder, family="bert", *, dropout=0.1, auto_class=None, inner=32):
    """A random checkpoint with the heads that pre-training leaves, and its tokenizer."""
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": inner}
    ids = {"pad_token_id": None if family == "gpt2" else 0, "bos_token_id": 2, "eos_token_id": 3}
    config = transformers.AutoConfig.for_model(
        family, vocab_size=len(VOCABULARY), max_position_embeddings=64, **sizes, **ids, **FAMILIES[family]
    )
    if hasattr(config, "hidden_dim"):
        config.hidden_dim = inner
    # Wider than the usual 0.02, so that so narrow a model starts to learn at once.
    config.initializer_range = 0.08
    for name, value in config.to_dict().items():
        if "drop" in name and isinstance(value, float):
            setattr(config, name, dropout)
    torch.manual_seed(0)
    usual = transformers.AutoModelForMaskedLM if family == "modernbert" else transformers.AutoModelForPreTraining
    (auto_class or usual).from_config(config).save_pretrained(folder)
    make_tokenizer(family).save_pretrained(folder)
    return str(folder)


def save_tiny_generator(folder, family="t5"):
    ids = {"pad_token_id": 0, "eos_token_id": 3, "decoder_start_token_id": 0 if family == "t5" else 3}
    sizes = {"d_kv": 16, "d_ff": 32, "num_layers": 1, "num_heads": 2, "dropout_rate": 0.0}
    if family != "t5":
        parts = {"layers": 1, "attention_heads": 2, "ffn_dim": 32, "layerdrop": 0.0}
        sizes = {f"{side}_{name}": value for side in ("encoder", "decoder") for name, value in parts.items()}
    config = transformers.AutoConfig.for_model(family, vocab_size=len(VOCABULARY), d_model=32, **sizes, **ids)
    torch.manual_seed(0)
    transformers.AutoModelForSeq2SeqLM.from_config(config).save_pretrained(folder)
    make_tokenizer(family).save_pretrained(folder)
    return str(folder)


def make_rows(count, *, noise=0.0, seed=0, rule=False):
    """Different texts whose words give the class away, with `gold` and a `label` that is wrong at the rate `noise`.

    With `rule`, the mistakes are consistent instead: any text with "the" in it is labelled `food`.
    """
    rng, rows = random.Random(seed), {}
    while len(rows) < count:
        gold = CLASSES[len(rows) % len(CLASSES)]
        words = rng.choices(WORDS[gold], k=3) + rng.choices(FILLER, k=rng.randint(1, 7))
        rng.shuffle(words)
        label = rng.choice([name for name in CLASSES if name != gold]) if rng.random() < noise else gold
        rows[" ".join(words)] = {"label": "food" if rule and "the" in words else label, "gold": gold}
    return [{"text": text, **labels} for text, labels in rows.items()]


def make_task_rows(task, count=24, *, noise=0.0, seed=0):
    """Rows of any task, with `gold` beside a `label` that is wrong at the rate `noise`.

    A word of a class is tagged with it, and noise takes the tags away. A text has the classes of its words, and noise
    drops or adds one. A target is the first word of the text's class, and noise is another class's.
    """
    if task == "sequence":
        return make_rows(count, noise=noise, seed=seed)
    rng, rows = random.Random(seed), []
    for row in make_rows(count, seed=seed):
        words, is_wrong = row["text"].split(), rng.random() < noise
        if task == "token":
            gold = [f"B-{row['gold']}" if word in WORDS[row["gold"]] else "O" for word in words]
            rows.append({"tokens": words, "label": ["O"] * len(words) if is_wrong else gold, "gold": gold})
        elif task == "multilabel":
            extra = rng.choice(CLASSES)
            gold = sorted({row["gold"], extra})
            label = sorted(set(gold) ^ {rng.choice(CLASSES)}) if is_wrong else gold
            rows.append({"text": f"{row['text']} {rng.choice(WORDS[extra])}", "label": label, "gold": gold})
        else:
            said = rng.choice([name for name in CLASSES if name != row["gold"]]) if is_wrong else row["gold"]
            label, gold = (f"a {WORDS[name][0]}" for name in (said, row["gold"]))
            rows.append({"text": row["text"], "label": label, "gold": gold})
    return rows


def make_dataset(count=24, *, marked=0, **how):
    """Rows as a trainer takes them. The first `marked` ones say whether their label is right."""
    rows = make_rows(count, **how)
    dataset = Dataset.from_list(rows).remove_columns("gold")
    marks = [row["label"] == row["gold"] if index < marked else None for index, row in enumerate(rows)]
    return dataset.add_column("is_correct", marks) if marked else dataset


QUIET = {"use_cpu": True, "disable_tqdm": True, "save_strategy": "no"}
# Every way of training, as a trainer's name and its settings.
TRAINERS = {
    "ce": ("Noisy", {"loss_type": "ce"}),
    "fixed": ("Noisy", {"beta_mode": "fixed"}),
    "joint": ("Noisy", {"beta_mode": "joint", "beta_warmup_steps": 0}),
    "iterative": ("Noisy", {"beta_mode": "iterative", "beta_warmup_steps": 0.3}),
    "label_smoothing": ("LabelSmoothing", {}),
    "noise_matrix": ("NoiseMatrix", {}),
    "learned_matrix": ("NoiseMatrix", {"matrix_mode": "learned"}),
    "co_teaching": ("CoTeaching", {}),
    "relabel": ("Relabel", {}),
    "tapt": ("Tapt", {}),
}
CLASSIFIERS = [name for name in TRAINERS if name != "tapt"]


def make_trainer(method, model, folder, settings=(), **arguments):
    name, own = TRAINERS[method]
    args = getattr(hf_noisy, f"{name}Config")(str(folder), **{"num_train_epochs": 1, **QUIET, **own, **dict(settings)})
    if "train_dataset" not in arguments:
        arguments["train_dataset"] = make_dataset(noise=0.3, marked=10)
    return getattr(hf_noisy, f"{name}Trainer")(model, args, **arguments)


def weights_of(module):
    return {name: weight.clone() for name, weight in module.state_dict().items()}


def saved_weights(folder):
    return {name: w for file in sorted(Path(folder).glob("*.safetensors")) for name, w in load_file(file).items()}


def changed(before, after):
    return {name for name in before if not torch.equal(before[name], after[name])}


def write_csv(path, rows, columns=None):
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, columns or list(rows[0]), extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)
    return path


def read_csv(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def answered(rows, indexes, *, corrections=True, drawn="random"):
    """A filled review sheet for those rows, from their gold labels."""
    return [
        {
            "row": index,
            "text": rows[index]["text"],
            "label": rows[index]["label"],
            "is_correct": "yes" if (right := rows[index]["label"] == rows[index]["gold"]) else "no",
            "corrected_label": "" if right or not corrections else rows[index]["gold"],
            "drawn": drawn,
        }
        for index in indexes
    ]


def python(*arguments, env=(), **options):
    """Run Python in a process of its own, with this folder on its path."""
    env = {**os.environ, "PYTHONPATH": os.pathsep.join([str(ROOT / "tests"), str(ROOT)]), **dict(env)}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=600, **options)
