"""One function per command. Each imports the pipeline only when it runs, so that the light ones start quickly."""

import json
from pathlib import Path
from typing import Any

from ..errors import listing, printable
from ..pipeline.console import say, tell
from ..pipeline.run import ANSWERS, Run
from . import summaries

_HOW_TO_CORRECT = {
    "sequence": "give the right class",
    "token": "give the sentence with its spans marked, as in [New York](LOC),",
    "multilabel": "give all of the right classes, as in a; b or (none),",
    "seq2seq": "give the right text",
}


def inspect(data: str, as_json: bool = False, task: str = "sequence", **columns: str) -> None:
    from ..data.columns import Columns
    from ..data.tasks import read_examples

    named = Columns(**{name.removesuffix("_column"): value for name, value in columns.items()})
    examples = read_examples(data, named, task)
    first = [{"text": text, "label": examples.label_name(row)} for row, text in enumerate(examples.texts[:5])]
    found: dict[str, Any] = {
        "rows": len(examples),
        "text_column": examples.columns.text,
        "label_column": examples.columns.label,
        "classes": examples.class_counts(),
        "unlabelled_rows": len(examples) - examples.labelled_count,
        "examples": first,
    }
    if as_json:
        print(json.dumps(found, indent=2))
        return
    tell("Rows", f"{found['rows']:,}, of which {found['unlabelled_rows']:,} have no label")
    tell("Columns", f"text in {found['text_column']!r}, label in {found['label_column']!r}")
    tell("Classes", f"{len(examples.classes):,}")
    for name, count in sorted(found["classes"].items(), key=lambda item: -item[1])[:30]:
        say(f"{count:>10,}  {printable(name)}")
    say("First rows:")
    for row in first:
        say(f"  [{printable(row['label'] or '')[:200]}] {printable(str(row['text'])[:100])}")


def train(**arguments: Any) -> None:
    from ..pipeline.fitting import fit

    summaries.show_run(fit(**arguments))


def review(run: str, rows: int = 200, output: Path | None = None, **how: Any) -> None:
    from ..pipeline import reviewing

    loaded = Run.load(run)
    if output is None:
        from .terminal import ask

        earlier, lines = reviewing.open_answers(loaded, rows, **how)
        ask(lines, reviewing.choices(loaded), save=lambda: reviewing.save_answers(loaded, earlier + lines))
        count = sum(line.answered for line in earlier + lines)
        tell("Saved", f"{count:,} answers" + (f" in {loaded.path / ANSWERS}" if count else ""))
        if count:
            tell("Next", summaries.next_training(loaded, loaded.path / ANSWERS))
        return
    lines = reviewing.write_review(loaded, rows, output, **how)
    tell("Wrote", f"{len(lines):,} rows to {output}")
    if output.suffix.lower() == ".json":
        tell("To do", f"import it into Label Studio, with the config {output.with_suffix('.xml')}, and export JSON")
    else:
        tell("To do", f"say yes or no in is_correct, or better, {_HOW_TO_CORRECT[loaded.task]} in corrected_label")
    tell("Next", summaries.next_training(loaded, Path("EXPORT.json") if output.suffix.lower() == ".json" else output))


def export(run: str, output: Path, **sheets: Any) -> None:
    from ..pipeline import exporting

    sources = exporting.export(Run.load(run), output, **sheets)
    tell("Wrote", f"{sources.total():,} rows to {output}{_added(output, 'best_label, label_source and p_wrong')}")
    tell("Sources", ", ".join(f"{count:,} {source}" for source, count in sources.most_common()))


def predict(output: Path, **arguments: Any) -> None:
    from ..pipeline import predicting

    rows, counts = predicting.predict(output=output, **arguments)
    tell("Wrote", f"{rows:,} rows to {output}{_added(output, 'predicted_label and confidence')}")
    if counts:
        tell("Predicted", listing(f"{name}: {count:,}" for name, count in counts.most_common()))


def _added(output: Path, columns: str) -> str:
    return "" if output.suffix.lower() == ".conll" else f", with {columns}"


def push(**arguments: Any) -> None:
    from ..pipeline import publishing

    publishing.push(**arguments)


def compare(output_dir: str, data: str | None = None, **arguments: Any) -> None:
    from ..pipeline import comparing

    summaries.show_comparison(comparing.compare(data, output_dir, **arguments))
    tell("Wrote", f"{Path(output_dir, comparing.TABLE)} and {Path(output_dir, comparing.PLOT)}")


def tapt(output_dir: str, data: str | None = None, **arguments: Any) -> None:
    from ..pipeline import adapting

    adapting.tapt(data, output_dir, **arguments)
    tell("Next", summaries.command("train", "FILE", "--model", output_dir, "--output-dir", "run"))


def corrupt(output: Path, **arguments: Any) -> None:
    from ..pipeline import corrupting

    changed, labelled = corrupting.corrupt(output=output, **arguments)
    tell("Changed", f"{changed:,} of {labelled:,} labels, a realised rate of {changed / labelled:.1%}")
    tell("Wrote", f"{output}, with the true labels in gold")


def demo(**arguments: Any) -> None:
    from ..pipeline import demonstration

    demonstration.demo(**arguments)
