"""The review page against one sheet, and its speed.

Cells are named loop/DATA/WAY/SEED and speed/ROWS. In a loop, gold labels answer 10% of the rows, and score the result.
"""

import argparse
import json
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from http.client import HTTPConnection
from itertools import product
from pathlib import Path
from statistics import mean
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import psutil
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

import hf_noisy
from hf_noisy.commands.audit import AuditConfig
from hf_noisy.review.groups import Groups
from hf_noisy.run.reading import read_inputs
from hf_noisy.run.reviewing import open_session
from hf_noisy.run.scores import score_rows
from hf_noisy.run.storage.results import write_results
from hf_noisy.run.teaching import embedder_of, teach

from .cells import HERE, MINILM, Grid, Rows, argument_parser, labelled, read_results, read_split
from .figures import MISSING, SET_NAMES, Table, figure, values
from .processes import hardware, write_csv
from .scale import WORDS, made_up_rows

LABSE = "sentence-transformers/LaBSE"
# Each set's embedder, and how many of its rows are used.
SETS = {
    "hausa": (LABSE, None),
    "yoruba": (LABSE, None),
    "wrench_trec": (MINILM, 2000),
    "noisy_ag_news": (MINILM, 2000),
}
# On the page, the teacher keeps up with nearly every answer. Here it lags by up to this many.
_LAG = 5
SIZES = (2_000, 100_000, 1_000_000)


def answer_on_page(
    run: hf_noisy.Run, rows: Rows, count: int, seed: int, *, in_groups: bool = False
) -> tuple[Any, dict[str, Any]]:
    """The filled sheet after `count` decisions, and what the page shows at the end.

    A group takes one decision, and two more for each exception: to untick it, and to answer it.
    """
    session = open_session(run, seed=seed)
    groups, decisions, read, turn = Groups(session), 0, 0, 0
    while decisions < count:
        if turn % _LAG == 0:
            session.catch_up()
        line, turn = session.deal(), turn + 1
        session.answer(line.naming(rows[line.row]["gold"]))
        decisions, read = decisions + 1, read + 1
        if in_groups and (group := groups.offer()):
            ticked = [one.row for one in group.lines if rows[one.row]["gold"] == group.label]
            unticked = [one.row for one in group.lines if one.row not in ticked]
            if decisions + (cost := 1 + 2 * len(unticked)) <= count:
                groups.answer(group.label, ticked)
                for row in unticked:
                    session.answer(session.asked(row).naming(rows[row]["gold"]))
                decisions, read, turn = decisions + cost, read + len(group.lines), 0
    session.catch_up()
    progress, corrected = session.learner.progress, {line.row for line in session.store.lines if line.correction}
    shown = {"shown_wrong": progress.wrong, "shown_corrected": progress.corrected}
    return session.store.path, {**shown, "by_hand": len(corrected) / count, "read": read / count}


def answer_sheet(run: hf_noisy.Run, rows: Rows, count: int, seed: int) -> tuple[Any, dict[str, Any]]:
    sheet = run.review(count, seed=seed)
    return sheet.assign(corrected_label=[rows[row]["gold"] for row in sheet["row"]]), {}


WAYS = {"sheet": answer_sheet, "page": answer_on_page, "groups": partial(answer_on_page, in_groups=True)}


def measure_loop(args: argparse.Namespace, name: str, way: str, seed: int, folder: Path) -> dict[str, Any]:
    """Audit, answer, and audit again. The model is a logistic regression on the exported labels."""
    shutil.rmtree(folder, ignore_errors=True)
    model, limit = SETS[name]
    rows, test = read_split(args.data, name, "train", limit), read_split(args.data, name, "test", 1000)
    audit = partial(hf_noisy.audit, labelled(rows), model=model, seed=seed)
    sheet, shown = WAYS[way](audit(folder / "before"), rows, len(rows) // 10, seed)
    run = audit(folder / "after", reviewed=[sheet])
    best, embed = run.export()["best_label"], embedder_of(run)
    train_vectors, test_vectors = (normalize(embed([row["text"] for row in split])) for split in (rows, test))
    head = LogisticRegression(C=10, max_iter=1000).fit(train_vectors, best)
    shutil.rmtree(folder)
    return {
        "given_accuracy": mean(row["label"] == row["gold"] for row in rows),
        "label_accuracy": mean(label == row["gold"] for label, row in zip(best, rows, strict=True)),
        "accuracy": head.score(test_vectors, [row["gold"] for row in test]),
        "model": model,
        **shown,
    }


class WordSums:
    """Stands in for an embedder, with vectors as wide as MiniLM's: the sum of a random one for each word."""

    def __init__(self) -> None:
        self.vectors = np.random.default_rng(0).normal(size=(len(WORDS), 384)).astype(np.float32)

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        sums = (self.vectors[[int(word[1:]) for word in text.split()]].sum(0) for text in texts)
        return np.fromiter(sums, (np.float16, 384), len(texts))


def made_up_audit(rows: int, folder: Path) -> Path:
    inputs = read_inputs(AuditConfig(data=write_csv(folder / "data.csv", made_up_rows(rows, 5)), output_dir=folder))
    teacher, _ = teach(inputs, WordSums(), seed=0)
    scores = score_rows(inputs.task, inputs.train, teacher.lesson.posterior)
    found = {"method": "audit", "model": "none", "options": {}, "embedder": {}, "estimates": {}}
    (folder / "run").mkdir()
    write_results(folder / "run", inputs, teacher, scores, found, time.monotonic())
    return folder / "run"


class Reviewer:
    """Makes the page's requests, and knows that a made-up text's first word is its class."""

    def __init__(self, address: str) -> None:
        self.address = urlsplit(address)

    def call(self, path: str, method: str = "GET", body: Any = None) -> Any:
        connection = HTTPConnection(self.address.netloc)
        connection.request(method, f"{self.address.path}api/{path}", None if body is None else json.dumps(body))
        return json.load(connection.getresponse())

    def answer(self, card: dict[str, Any]) -> dict[str, Any]:
        self.call(f"answers/{card['row']}", "PUT", {"label": f"class {card['texts'][0].split()[0][1:]}"})
        return self.call("next", "POST", {})["card"]

    def wait_for_teacher(self) -> None:
        while self.call("progress")["behind"]:
            time.sleep(0.1)


def measure_speed(rows: int, folder: Path) -> dict[str, Any]:
    """200 answers, ten a second, while the teacher works; then three, for each of which it is waited for."""
    shutil.rmtree(folder, ignore_errors=True)
    review = [sys.executable, "-m", "hf_noisy", "review", made_up_audit(rows, folder), "--web", "--no-browser"]
    command = [sys.executable, "-m", "benchmarks.costs", folder / "costs.json", *review]
    with subprocess.Popen(command, cwd=HERE.parent, stdout=subprocess.PIPE, text=True) as process:
        reviewer = Reviewer(re.search(r"http\S+", process.stdout.readline())[0])
        (server,) = psutil.Process(process.pid).children()
        try:
            card, waits, updates = reviewer.call("next", "POST", {})["card"], [], []
            opening, serving = sum(server.cpu_times()[:2]), sum(server.threads()[0][1:])
            for _ in range(200):
                started = time.perf_counter()
                card = reviewer.answer(card)
                waits.append(1000 * (time.perf_counter() - started))
                time.sleep(0.1)
            serving = 1000 * (sum(server.threads()[0][1:]) - serving) / len(waits)
            reviewer.wait_for_teacher()
            for _ in range(3):
                started = sum(server.cpu_times()[:2])
                card = reviewer.answer(card)
                reviewer.wait_for_teacher()
                updates.append(sum(server.cpu_times()[:2]) - started)
        finally:
            server.send_signal(signal.SIGINT)
            process.stdout.read()
    memory = json.loads((folder / "costs.json").read_text())["memory"]
    shutil.rmtree(folder)
    median, slow = np.percentile(waits, [50, 95])
    costs = {"opening": opening, "cpu_ms": serving, "median_ms": median, "slow_ms": slow, "update": mean(updates)}
    costs |= {"memory": memory, "load": psutil.getloadavg()[0] / psutil.cpu_count()}
    return {**{name: round(cost, 2) for name, cost in costs.items()}, "hardware": hardware()}


def page_against_sheet() -> Table:
    def means(way: str, key: str) -> list[float]:
        return [100 * mean(values(f"page/loop/{name}/{way}/*", key) or [np.nan]) for name in SETS]

    def row(title: str, way: str, key: str) -> list[str]:
        return [title, *(figure(f"page/loop/{name}/{way}/*", key) for name in SETS), f"{mean(means(way, key)):.1f}"]

    yield ["10% answered", *map(SET_NAMES.get, SETS), "mean"]
    yield row("labels right after one sheet", "sheet", "label_accuracy")
    yield row("after the page", "page", "label_accuracy")
    sheet, page = (100 - np.array(means(way, "label_accuracy")) for way in ("sheet", "page"))
    fewer = 1 - page / sheet
    yield [
        "fewer wrong labels",
        *(MISSING if np.isnan(share) else f"{share:.0%}" for share in (*fewer, np.mean(fewer))),
    ]
    yield row("test accuracy after one sheet", "sheet", "accuracy")
    yield row("after the page", "page", "accuracy")


def page_groups() -> Table:
    def mended(name: str, way: str) -> float:
        """Wrong labels fewer in the export, for each decision. There is one for every ten rows."""
        after, before = (values(f"page/loop/{name}/{way}/*", f"{key}_accuracy") for key in ("label", "given"))
        return 10 * (mean(after or [np.nan]) - mean(before or [np.nan]))

    def each(key: str) -> Callable[[str, str], float]:
        return lambda name, way: mean(values(f"page/loop/{name}/{way}/*", key) or [np.nan])

    yield ["for each decision: one by one, with groups", *map(SET_NAMES.get, SETS)]
    measures = {"wrong labels that the reviewer mends": each("by_hand"), "with the teacher's corrections": mended}
    for title, measure in (measures | {"rows read": each("read")}).items():
        yield [title, *(f"{measure(name, 'page'):.1f}, {measure(name, 'groups'):.1f}" for name in SETS)]


def page_speed() -> Table:
    yield ["rows", "opening", "next row", "on the clock: median, 95th percentile", "the teacher catches up", "memory"]
    results = read_results(HERE / "results/page.jsonl")
    for rows in SIZES:
        if cost := results.get(f"speed/{rows}"):
            waits = f"{cost['median_ms']:.0f} ms, {cost['slow_ms']:.0f} ms"
            yield [
                f"{rows:,}",
                f"{cost['opening']:.0f} s",
                f"{cost['cpu_ms']:.0f} ms",
                waits,
                f"{cost['update']:.1f} s",
                f"{cost['memory']:.1f} GB",
            ]


TABLES = (page_against_sheet, page_groups, page_speed)


def main() -> None:
    args = argument_parser(__doc__).parse_args()
    grid = Grid("page", args)
    for seed, name, way in product(range(3), SETS, WAYS):
        grid.run(f"loop/{name}/{way}/{seed}", partial(measure_loop, args, name, way, seed))
    for rows in SIZES:
        grid.run(f"speed/{rows}", partial(measure_speed, rows))


if __name__ == "__main__":
    main()
