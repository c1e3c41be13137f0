"""Whether the intervals of `evaluate`, a model's confidence, `--precision` and `unfamiliar` hold what they promise.

Cells are named runs/DATA/SEED, intervals/DATA and unfamiliar/SEED. A run trains on 2,500 noisy rows, a tenth of them
corrected at random. Gold labels only score, and play the reviewer.
"""

import argparse
import random
import shutil
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.metrics import roc_auc_score

import hf_noisy
from hf_noisy.data.config import LabelConfig
from hf_noisy.maths.calibration import assured_precision
from hf_noisy.maths.drawing import draw_order, draw_rates
from hf_noisy.maths.true_scores import wilson
from hf_noisy.run.evaluation.reading import Trial
from hf_noisy.run.evaluation.scores import Checked, score
from hf_noisy.run.served import Served

from .cells import HERE, MINILM_L3, Grid, Rows, argument_parser, labelled, read_results, read_split
from .figures import Table, figure, values

SETS = ("noisy_ag_news", "cebab_stars", "dynasent_llm")
TRAINING_ROWS, TEST_ROWS, ANSWERS, DRAWS = 2500, 1000, 100, 500
TRUSTED_ROWS = 500
PRECISIONS = (0.7, 0.8, 0.9, 0.95)


def split(args: argparse.Namespace, name: str, seed: int = 0) -> tuple[Rows, Rows]:
    """Training rows, and other rows of the training file as a noisy test file."""
    rows = read_split(args.data, name, "train")
    random.Random(seed).shuffle(rows)
    return rows[TEST_ROWS : TEST_ROWS + TRAINING_ROWS], rows[:TEST_ROWS]


def fit(rows: Rows, folder: Path, corrected: int, seed: int = 0) -> hf_noisy.Run:
    """The rows are in random order, so the first ones are a random sample."""
    sheet = [
        {"row": index, **row, "corrected_label": row["gold"], "drawn": "random"}
        for index, row in enumerate(
            {name: row[name] for name in ("text", "label", "gold")} for row in rows[:corrected]
        )
    ]
    options = {"model": MINILM_L3, "seed": seed, "allow_new_classes": True, "disable_tqdm": True}
    return hf_noisy.fit(labelled(rows), folder, reviewed=sheet or (), resume=True, **options)


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    """Over ten bins of equal width."""
    return float(np.abs(np.bincount((confidence * 10).astype(int).clip(max=9), confidence - right)).sum() / len(right))


def confidence_of_run(args: argparse.Namespace, name: str, seed: int, folder: Path) -> dict[str, Any]:
    rows = split(args, name, seed)[0]
    run, test = fit(rows, folder, len(rows) // 10, seed), read_split(args.data, name, "test", 2000)
    texts, gold = ([row[column] for row in test] for column in ("text", "gold"))
    frame = run.predict(texts, probabilities=True)
    right, confidence = (frame["predicted_label"] == gold).to_numpy(), frame["confidence"].to_numpy()
    logits = np.log(frame.filter(regex="^p_").to_numpy() + 1e-7) * run.metrics["calibration"]["temperature"]
    found = {
        "accuracy": right.mean(),
        "error": calibration_error(confidence, right),
        "error_before": calibration_error(softmax(logits, axis=1).max(1), right),
        "confidence": float(confidence.mean()),
        "estimate": run.metrics["estimates"]["accuracy"],
        "kept": {},
        "with_trusted_rows": precision_from_trusted_rows(confidence, right),
    }
    for precision in PRECISIONS:
        try:
            kept = run.predict(texts, precision=precision)["predicted_label"].notna().to_numpy()
        except hf_noisy.InputError:
            continue
        found["kept"][precision] = {"share": kept.mean(), "right": right[kept].mean() if kept.any() else None}
    return found


def precision_from_trusted_rows(confidence: np.ndarray, right: np.ndarray) -> dict[float, dict[str, int]]:
    """In how many draws of trusted rows a precision is accepted, and in how many the other rows are within a point."""
    found = {precision: {"accepted": 0, "held": 0} for precision in PRECISIONS}
    for seed in range(DRAWS):
        trusted, others = np.split(np.random.default_rng(seed).permutation(len(right)), [TRUSTED_ROWS])
        thresholds, assured = assured_precision(confidence[trusted], right[trusted])
        for precision in (one for one in PRECISIONS if assured.max() >= one):
            kept = others[confidence[others] >= thresholds[assured >= precision].min()]
            found[precision]["accepted"] += 1
            found[precision]["held"] += bool(right[kept].sum() >= (precision - 0.01) * len(kept))
    return found


def intervals(args: argparse.Namespace, name: str, folder: Path) -> dict[str, Any]:
    """The model is that of runs/DATA/0. Last month's had half of its rows, and no answers."""
    train, test = split(args, name)
    runs = [fit(train, folder.parents[1] / f"runs/{name}/0", len(train) // 10), fit(train[::2], folder, 0)]
    trial = Trial.read(labelled(test), [Served(run.path) for run in runs], LabelConfig())
    rows, (guesses, _) = trial.record.examples.select(trial.scored), trial.predict(32)
    truth = [rows.classes.index(test[row]["gold"]) for row in trial.scored]
    own, other = (np.array(model.labels) for model in guesses)
    right, lead = (own == truth) * 1.0, (own == truth) * 1.0 - (other == truth)
    found: dict[str, Any] = {"accuracy": right.mean(), "agreement": np.mean(own == rows.labels)}
    found |= {"difference": lead.mean(), "differing": np.mean(own != other)}

    def simulate(count: int, answered: int = ANSWERS) -> list[dict[str, Any]]:
        rates = draw_rates(own == rows.labels, guesses[0].confidence, own != other if count > 1 else None)
        samples = (draw_order(rates, seed)[:answered].tolist() for seed in range(DRAWS))
        checks = (Checked(rates * np.isin(range(len(rows)), s), {row: truth[row] for row in s}) for s in samples)
        return [score(rows, guesses[:count], checked) for checked in checks]

    def at_random(outcomes: np.ndarray, lowest: int) -> float:
        """The mean width of Wilson's interval on as many random rows."""
        samples = (np.random.default_rng(seed).choice(outcomes, ANSWERS, replace=False) for seed in range(DRAWS))
        shares = ((sample - lowest) / (1 - lowest) for sample in samples)
        return (1 - lowest) * mean(np.ptp(wilson(one.mean(), one.var() / ANSWERS, ANSWERS)) for one in shares)

    alone, paired, half = simulate(1), simulate(2), simulate(1, ANSWERS // 2)
    found["alone"] = summary(alone, "accuracy", right.mean()) | {"random": at_random(right, 0)}
    found["paired"] = summary(paired, "accuracy", right.mean()) | {"random": at_random(right, 0)}
    found["lead"] = summary(paired, "difference", lead.mean()) | {"random": at_random(lead, -1)}
    found["half"] = summary(half, "accuracy", right.mean())
    for key, among in (("precision", own), ("recall", np.array(truth))):
        each = (
            summary([draw["by_class"][label] for draw in alone], key, right[among == index].mean())
            for index, label in enumerate(rows.classes)
        )
        found[key] = min(each, key=lambda one: one["held"])
    return found


def summary(draws: list[dict[str, Any]], key: str, truth: float) -> dict[str, float]:
    return {
        "held": mean(bool(draw[f"{key}_low"] <= truth <= draw[f"{key}_high"]) for draw in draws),
        "width": mean(draw[f"{key}_high"] - draw[f"{key}_low"] for draw in draws),
        "bias": mean(draw[key] for draw in draws if draw[key] is not None) - truth,
    }


def unfamiliar(args: argparse.Namespace, seed: int, folder: Path) -> dict[str, Any]:
    """Twenty classes of Banking77 are kept out of training. The others have their gold labels."""
    shutil.rmtree(folder, ignore_errors=True)
    rows, test = (read_split(args.data, "banking77_llm", part) for part in ("train", "test"))
    unknown = random.Random(seed).sample(sorted({row["gold"] for row in rows}), 20)
    run = fit([row | {"label": row["gold"]} for row in rows if row["gold"] not in unknown], folder, 0, seed)
    frame, is_unknown = run.predict([row["text"] for row in test]), [row["gold"] in unknown for row in test]
    return {
        "unfamiliar": roc_auc_score(is_unknown, frame["unfamiliar"]),
        "top_probability": roc_auc_score(is_unknown, -frame["confidence"]),
        "pizza": run.predict(["I want a pizza"])["unfamiliar"][0],
    }


def results(kind: str) -> dict[str, dict[str, Any]]:
    found = read_results(HERE / "results/evaluating.jsonl")
    return {cell.partition("/")[2]: result for cell, result in found.items() if cell.startswith(kind)}


def interval_coverage() -> Table:
    yield ["data", "interval", "holds the truth, %", "bias", "width", "100 random rows", "narrower by"]
    titles = {
        "alone": "accuracy",
        "paired": "accuracy, with `--against`",
        "lead": "difference",
        "half": "accuracy, from half of the sheet",
        "precision": "precision, the worst class",
        "recall": "recall, the worst class",
    }
    for (name, result), (key, title) in product(results("intervals").items(), titles.items()):
        own = result[key]
        gain = [f"{100 * own['random']:.1f}", f"{1 - own['width'] / own['random']:.0%}"] if "random" in own else "––"
        yield [f"`{name}`", title, *(f"{100 * own[part]:.1f}" for part in ("held", "bias", "width")), *gain]


def calibration() -> Table:
    yield ["data", "accuracy", "calibration error before", "after", "the run's own estimate: bias", "width"]
    for name in SETS:
        cells = f"evaluating/runs/{name}/*"
        pairs = list(zip(values(cells, "estimate"), values(cells), strict=True))
        bias = mean(own["estimate"] - truth for own, truth in pairs)
        width = mean(own["high"] - own["low"] for own, _ in pairs)
        errors = (figure(cells, key) for key in ("accuracy", "error_before", "error"))
        yield [f"`{name}`", *errors, f"{100 * bias:.1f}", f"{100 * width:.0f}"]


def precision_kept() -> Table:
    yield ["`--precision`", "runs that accept it", "rows kept, %", "right, %", "draws that accept it", "hold it, %"]
    runs = results("runs").values()
    for precision in map(str, PRECISIONS):
        kept = [run["kept"][precision] for run in runs if precision in run["kept"]]
        spans = (span([one[key] for one in kept if one[key] is not None]) for key in ("share", "right"))
        accepted, held = (
            sum(run["with_trusted_rows"][precision][key] for run in runs) for key in ("accepted", "held")
        )
        drawn = [f"{accepted:,} of {DRAWS * len(runs):,}", f"{100 * held / accepted:.0f}" if accepted else "–"]
        yield [precision, f"{len(kept)} of {len(runs)}", *spans, *drawn]


def span(shares: list[float]) -> str:
    return f"{100 * min(shares):.1f} to {100 * max(shares):.1f}" if shares else "–"


def unfamiliar_auroc() -> Table:
    yield ["score", "AUROC"]
    yield ["`unfamiliar`", figure("evaluating/unfamiliar/*", "unfamiliar")]
    yield ["the top probability", figure("evaluating/unfamiliar/*", "top_probability")]


TABLES: tuple[Callable[[], Table], ...] = (interval_coverage, calibration, precision_kept, unfamiliar_auroc)


def main() -> None:
    args = argument_parser(__doc__).parse_args()
    grid = Grid("evaluating", args)
    for seed in range(2):
        for name in SETS:
            grid.run(f"runs/{name}/{seed}", partial(confidence_of_run, args, name, seed))
        grid.run(f"unfamiliar/{seed}", partial(unfamiliar, args, seed))
    for name in SETS:
        grid.run(f"intervals/{name}", partial(intervals, args, name))


if __name__ == "__main__":
    main()
