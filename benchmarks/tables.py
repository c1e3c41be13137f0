"""Rewrite the tables in docs/ from the raw results. Each stands under a comment that names it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatch
from statistics import mean, stdev

from . import jin, paper_models, reviewer, zhu
from .cells import HERE, read_results

PAGES = [HERE.parent / "docs/results.md", HERE.parent / "docs/performance.md"]
SETS = {"hausa": "Hausa", "yoruba": "Yorùbá", "wrench_trec": "TREC", "noisy_ag_news": "NoisyAG-News"}
MISSING = "–"

Table = Iterator[Sequence[str]]


def values(pattern: str, key: str = "accuracy") -> list[float]:
    """A figure of every cell that matches FILE/CELL."""
    file, _, cells = pattern.partition("/")
    results = read_results(HERE / f"results/{file}.jsonl")
    return [result[key] for cell, result in results.items() if fnmatch(cell, cells) and key in result]


def figure(pattern: str, key: str = "accuracy") -> str:
    """The mean, and from two seeds the sample standard deviation and their number."""
    found = values(pattern, key)
    scale, digits = (100, 1) if key.endswith(("accuracy", "f1", "precision", "recall")) else (1, 3)
    spread = f" ± {scale * stdev(found):.{digits}f} ({len(found)})" if len(found) > 1 else ""
    return f"{scale * mean(found):.{digits}f}{spread}" if found else MISSING


def over_sets(title: str, rows: Iterable[tuple[str, str, str]]) -> Table:
    yield [title, *SETS.values(), "mean"]
    for name, what, key in rows:
        patterns = [f"review_loop/minilm/{data}/{what}" for data in SETS]
        found = [values(pattern, key) for pattern in patterns]
        overall = mean(map(mean, found)) if all(found) else None
        last = MISSING if overall is None else f"{100 * overall:.1f}" if key == "accuracy" else f"{overall:.3f}"
        yield [name, *(figure(pattern, key) for pattern in patterns), last]


def rows_reviewed() -> Table:
    budgets = [(f"{percent}%", f"auto-{percent}/*", "accuracy") for percent in (0, 2, 5, 10, 30)]
    return over_sets("rows corrected", [*budgets, ("10%, in two rounds", "two_rounds-10/*", "accuracy")])


def baselines() -> Table:
    ways = {
        "plain fine-tuning, nothing corrected": "auto-0",
        "cleanlab's suspects corrected": "cleanlab-10",
        "weak labels, then the corrected rows": "fine_tune-10",
        "`auto`": "auto-10",
    }
    return over_sets("10% corrected", [(name, f"{what}/*", "accuracy") for name, what in ways.items()])


def ranking() -> Table:
    rows = [
        # All seeds share one set of folds.
        ("AUROC: cleanlab, five fits", "cleanlab-10/0", "auroc"),
        ("AUROC: nothing reviewed, one fit", "auto-0/*", "auroc"),
        ("AUROC: 10% corrected", "auto-10/*", "auroc"),
        ("calibration error: 10% corrected", "auto-10/*", "calibration_error"),
    ]
    return over_sets("unreviewed rows", rows)


def encoders() -> Table:
    yield ["10% reviewed", "MiniLM", "mBERT"]
    for name, cells in (
        ("Hausa, corrected", "hausa/auto-10"),
        ("Hausa, yes/no", "hausa/yes_no-10"),
        ("Yorùbá, corrected", "yoruba/auto-10"),
        ("Yorùbá, corrected, after TAPT", "yoruba/tapt-10"),
    ):
        yield [name, *(figure(f"review_loop/{model}/{cells}/*") for model in ("minilm", "mbert"))]


def awkward() -> Table:
    yield ["sheet", "`auto`", "cross-entropy without a sheet"]
    prefix = "review_loop/minilm/wrench_trec"
    pairs = {kind.replace("_", " "): (f"{kind}-10", "auto-0") for kind in reviewer.AWKWARD}
    for name, cells in {**pairs, "clean labels": ("clean_auto-10", "clean_ce-0")}.items():
        if values(f"{prefix}/{cells[0]}/*"):
            yield [name, *(figure(f"{prefix}/{cell}/*") for cell in cells)]


def albert() -> Table:
    yield ["method", "accuracy", "AUROC of `p_wrong`", "mean β, right labels", "mean β, wrong labels"]
    for way in ("ce", "fixed", "joint", "iterative_30"):
        keys = ("accuracy", "auroc", "beta_right", "beta_wrong")
        yield [f"`{way}`", *(figure(f"jin/albert/uniform-0.3/{way}/*", key) for key in keys)]


def model_based() -> Table:
    yield ["", "rate 0.2", "rate 0.4"]
    for way in (*jin.WAYS, *jin.OTHER_LOSSES):
        yield [f"`{way}`", *(figure(f"jin/minilm_l3/model_based-{rate}/{way}/*") for rate in (0.2, 0.4))]


def tapt() -> Table:
    yield ["mBERT", "without TAPT", "with TAPT"]
    for data in zhu.REAL:
        yield [SETS[data], *(figure(f"zhu/mbert/{data}/wn/{stage}/*") for stage in ("plain", "tapt"))]


def six_ways() -> Table:
    yield ["without / with TAPT", "Yorùbá", "Hausa", "AG News", "IMDB"]
    for way in zhu.WAYS:
        cells = (
            [f"zhu/minilm_l3/{data}/{way}/{stage}/*" for stage in ("plain", "tapt")]
            for data in (*zhu.REAL, *zhu.SIMULATED)
        )
        yield [f"`{way}`", *(" / ".join(map(figure, pair)) for pair in cells)]


def tags() -> Table:
    ways = {"cross-entropy": "ce", "`auto`": "auto", "`auto`, 10% corrected": "auto-10"}
    yield ["span F1", *ways]
    for name, cells in (
        ("WikiGold, MiniLM", "minilm/wikigold_distant"),
        ("Yorùbá, MiniLM", "minilm/yoruba_ner"),
        ("Yorùbá, multilingual MiniLM", "multi_minilm/yoruba_ner"),
    ):
        yield [name, *(figure(f"tasks/token/{cells}/{what}/*", "span_f1") for what in ways.values())]


def sets_and_texts() -> Table:
    yield ["", "cross-entropy", "`auto`"]
    for name, task, key in (
        ("sets of classes: micro F1", "multilabel", "micro_f1"),
        ("sets of classes: AUROC", "multilabel", "auroc"),
        ("generation: word F1", "seq2seq", "word_f1"),
        ("generation: exact match", "seq2seq", "accuracy"),
        ("generation: AUROC", "seq2seq", "auroc"),
    ):
        yield [name, *(figure(f"tasks/{task}/*/{what}/*", key) for what in ("ce", "auto"))]


def own_models() -> Table:
    yield ["", *(f"`{method}`" for method in paper_models.METHODS)]
    for name, program, key, published in (
        ("BiLSTM, accuracy", "bilstm", "accuracy", "72.6 77.6 78.4 81.7"),
        ("role labeller, argument F1", "role_labeller", "argument_f1", "44.2 50.3 51.1 52.2"),
        ("attribute extractor, mean F1", "attribute_extractor", "mean_f1", "35.1 39.1 39.7 40.5"),
    ):
        yield [name, *(figure(f"paper_models/{program}/{method}/*", key) for method in paper_models.METHODS)]
        yield ["… published", *published.split()]


def speed() -> Table:
    """On one thread the ratios are of CPU time, which other work on the machine disturbs less."""
    yield ["work", "against", "speed-up", "peak memory in GB, ours / theirs", "result, ours / theirs"]
    races = read_results(HERE / "results/speed.jsonl")
    for work, race, ours, against, peer in (
        ("`joint`, mBERT on Hausa", "mbert", "ours", "stock `Trainer`", "stock"),
        ("", "mbert", "ours", "tuned `Trainer`", "tuned"),
        ("", "mbert", "ours", "our own `ce`", "ours_ce"),
        ("the same with `--no-bf16`", "mbert", "ours_fp32", "stock `Trainer`", "stock"),
        ("`joint`, ALBERT on SST-2", "albert", "ours", "stock `Trainer`", "stock"),
        ("", "albert", "ours", "tuned `Trainer`", "tuned"),
        ("`joint`, mBERT on Hausa, three epochs", "mbert_long", "ours", "stock `Trainer`", "stock"),
        ("`joint`, ALBERT on SST-2, two epochs", "albert_long", "ours", "stock `Trainer`", "stock"),
        ("`joint`, MiniLM on SST-2", "minilm", "ours", "stock `Trainer`", "stock"),
        ("TAPT, mBERT on Hausa", "tapt", "ours_tapt", "the stock masked-LM recipe", "masked_lm"),
        ("", "tapt", "ours_tapt", "the tuned recipe", "tuned_masked_lm"),
        ("a model and ranked labels, MiniLM on Hausa", "cleanlab", "ours", "cleanlab", "cleanlab"),
        ("`predict`, MiniLM on SST-2", "predict", "ours_predict", "a batched `pipeline`", "pipeline"),
        ("`joint`, BERT on AG News, on a GPU", "gpu", "ours", "stock `Trainer`", "stock"),
    ):
        runs = [run for cell, run in sorted(races.items()) if cell.startswith(f"{race}/") and {ours, peer} <= set(run)]
        if not runs:
            continue
        time = "cpu_seconds" if runs[0]["threads"] == 1 else "seconds"
        ratios = [run[peer][time] / run[ours][time] for run in runs]
        spread = f" ({min(ratios):.2f} to {max(ratios):.2f}, {len(runs)} runs)" if len(runs) > 1 else " (1 run)"
        memory = (f"{max(run[side]['memory'] for run in runs):.1f}" for side in (ours, peer))
        key, scale = ("accuracy", 100) if "accuracy" in runs[0][ours] else ("perplexity", 1)
        results = (", ".join(f"{scale * run[side][key]:.0f}" for run in runs) for side in (ours, peer))
        yield [work, against, f"{mean(ratios):.2f}×{spread}", " / ".join(memory), f"{key} {' / '.join(results)}"]


def time_spent() -> Table:
    yield ["stage", "share of the time"]
    for result in list(read_results(HERE / "results/time_spent.jsonl").values())[:1]:
        yield from ([stage, f"{share:.1%}"] for stage, share in result["shares"].items())
        yield ["all else", f"{1 - sum(result['shares'].values()):.1%}"]


def scale() -> Table:
    commands = ("train", "review", "predict")
    yield ["rows", "classes", *(f"`{name}`" for name in commands)]
    results = read_results(HERE / "results/scale.jsonl")
    for classes, rows in sorted(tuple(map(int, cell.split("/")[::-1])) for cell in results):
        costs = (results[f"{rows}/{classes}"][name] for name in commands)
        yield [
            f"{rows:,}",
            f"{classes:,}",
            *(f"{cost['cpu_seconds']:.0f} s, {cost['memory']:.2f} GB" for cost in costs),
        ]


TABLES = (
    *(rows_reviewed, baselines, ranking, encoders, awkward, albert, model_based, tapt, six_ways),
    *(tags, sets_and_texts, own_models, speed, time_spent, scale),
)


def markdown(table: Table) -> str:
    """Rows without any result are left out, and so is a table without any."""
    header, *rows = table
    rows = [row for row in rows if any(map(str.isdigit, "".join(row[1:])))]
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines) if rows else "Not measured yet.\n"


def filled(page: str) -> str:
    by_name = {table.__name__: table for table in TABLES}
    return re.sub(r"(<!-- table: (\w+) -->\n)(?:.+\n)*", lambda m: m[1] + markdown(by_name[m[2]]()), page)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(filled(page.read_text(encoding="utf-8")), encoding="utf-8")
