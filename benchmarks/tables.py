"""Rewrite the tables of docs/results.md from the raw results. Each stands under a comment that names it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatch
from statistics import mean, stdev

from . import jin, reviewer, zhu
from .cells import HERE, read_results

PAGE = HERE.parent / "docs/results.md"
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
    scale, digits = (100, 1) if key.endswith("accuracy") else (1, 3)
    spread = f" ± {scale * stdev(found):.{digits}f} ({len(found)})" if len(found) > 1 else ""
    return f"{scale * mean(found):.{digits}f}{spread}" if found else MISSING


def over_sets(title: str, rows: Iterable[tuple[str, str, str]]) -> Table:
    yield [title, *SETS.values(), "mean"]
    for name, what, key in rows:
        patterns = [f"review_loop/minilm/{data}/{what}/*" for data in SETS]
        found = [values(pattern, key) for pattern in patterns]
        overall = mean(map(mean, found)) if all(found) else None
        last = MISSING if overall is None else f"{100 * overall:.1f}" if key == "accuracy" else f"{overall:.3f}"
        yield [name, *(figure(pattern, key) for pattern in patterns), last]


def rows_reviewed() -> Table:
    budgets = [(f"{percent}%", f"auto-{percent}", "accuracy") for percent in (0, 2, 5, 10, 30)]
    return over_sets("rows corrected", [*budgets, ("10%, in two rounds", "two_rounds-10", "accuracy")])


def baselines() -> Table:
    ways = {
        "plain fine-tuning, nothing corrected": "auto-0",
        "cleanlab's suspects corrected": "cleanlab-10",
        "weak labels, then the corrected rows": "fine_tune-10",
        "`auto`": "auto-10",
    }
    return over_sets("10% corrected", [(name, what, "accuracy") for name, what in ways.items()])


def ranking() -> Table:
    rows = [
        ("AUROC: cleanlab, five fits", "cleanlab-10", "auroc"),
        ("AUROC: nothing reviewed, one fit", "auto-0", "auroc"),
        ("AUROC: 10% corrected", "auto-10", "auroc"),
        ("calibration error: 10% corrected", "auto-10", "calibration_error"),
    ]
    return over_sets("unreviewed rows", rows)


def encoders() -> Table:
    columns = ("hausa/auto-10", "hausa/yes_no-10", "yoruba/auto-10")
    yield ["encoder", "Hausa, corrected", "Hausa, yes/no", "Yorùbá, corrected"]
    for model, name in (("mbert", "mBERT"), ("multi_minilm", "multilingual MiniLM"), ("minilm", "MiniLM")):
        yield [name, *(figure(f"review_loop/{model}/{column}/*") for column in columns)]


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
        yield [f"`{way}`", *(figure(f"jin/minilm/model_based-{rate}/{way}/*") for rate in (0.2, 0.4))]


def tapt() -> Table:
    yield ["mBERT", "without TAPT", "with TAPT"]
    for data in zhu.REAL:
        yield [SETS[data], *(figure(f"zhu/mbert/{data}/wn/{stage}/*") for stage in ("plain", "tapt"))]


def six_ways() -> Table:
    yield ["without / with TAPT", "Yorùbá", "Hausa", "AG News", "IMDB"]
    for way in zhu.WAYS:
        cells = (
            [f"zhu/minilm/{data}/{way}/{stage}/*" for stage in ("plain", "tapt")]
            for data in (*zhu.REAL, *zhu.SIMULATED)
        )
        yield [f"`{way}`", *(" / ".join(map(figure, pair)) for pair in cells)]


TABLES = (rows_reviewed, baselines, ranking, encoders, awkward, albert, model_based, tapt, six_ways)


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
    PAGE.write_text(filled(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
