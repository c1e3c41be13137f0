"""Check the labels that are worth a person's time: on a page, in the terminal or on a sheet."""

import secrets
import threading
import warnings
import webbrowser
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..constants import REVIEW_STRATEGIES
from ..data.examples import Examples
from ..data.frames import as_frame
from ..data.votes.descriptions import with_descriptions
from ..errors import InputError, check_choice, check_range
from ..files import PathLike, check_writable
from ..flags import REQUIRED, option
from ..output.console import tell
from ..review.background import Background
from ..review.beliefs import Scores
from ..review.line import Line
from ..review.session import Session
from ..review.sheets import as_table, check_new_sheet, write_sheet
from ..review.store import AnswerStore
from ..review.terminal import ask
from ..run.storage.folder import ANSWERS, TEACHER, RunFolder
from ..run.storage.rows import read_labels, stored_answers, stored_examples, stored_index
from ..run.summary import next_training
from ..tasks import task_named

if TYPE_CHECKING:
    import pandas as pd

    from ..teacher import Teacher


@dataclass(frozen=True, kw_only=True)
class ReviewConfig:
    run: PathLike = option(REQUIRED, "an audit or a trained run", positional=True, metavar="RUN")
    web: bool = option(False, "answer on a page in the browser, which learns from each answer")
    port: int = option(0, "the page's port; any free one by default", metavar="N")
    browser: bool = option(True, "open the page; --no-browser only prints its address")
    rows: int = option(200, "how many, for a sheet or the terminal; 200 by default", metavar="N")
    output: Path | None = option(None, ".xlsx, .csv, or .json for Label Studio; else it asks here", metavar="SHEET")
    strategy: str = option(
        "teach",
        "teach (the default): the rows that improve the next run most; suspect: the likeliest errors first",
        choices=REVIEW_STRATEGIES,
    )
    classes: str | None = option(None, "a table of class and description", metavar="FILE", type=str)
    seed: int = option(0, "for the random draws")

    def __post_init__(self) -> None:
        check_range("rows", self.rows, 1)
        check_range("seed", self.seed, 0)
        check_range("port", self.port, 0, 65535)
        check_choice("strategy", self.strategy, REVIEW_STRATEGIES)
        if self.web and self.output:
            raise InputError(f"The page saves to the run's {ANSWERS}. Leave out --output, or --web to write a sheet.")
        if self.port and not self.web:
            raise InputError("--port is the page's port. Add --web.")


def main(config: ReviewConfig) -> None:
    run = RunFolder.load(config.run)
    if config.output:
        _hand_out_sheet(run, config, config.output)
        return
    check_writable(run.path)
    session = _on_page(run, config) if config.web else _in_terminal(run, config)
    session.bring_back()
    session.store.refresh()
    count = sum(line.answered for line in session.store.lines)
    tell("Saved", f"{count:,} answers" + (f" in {session.store.path}" if count else ""))
    if count:
        tell("Next", next_training(run, [session.store.path]))


def review_frame(run: RunFolder, config: ReviewConfig) -> "pd.DataFrame":
    if config.web:
        raise InputError(f"The page is a command of its own: hf-noisy review {run.path} --web")
    lines, _ = _draw_sheet(run, config)
    return as_frame(*as_table(lines), stored_index(run)[[line.row for line in lines]])


def open_session(run: RunFolder, *, classes: str | None = None, seed: int = 0, for_sheet: bool = False) -> Session:
    """A sheet is drawn from the stored lesson. Any other review has the teacher get ready for the first answer."""
    from ..run.storage.lesson import stored_lesson

    store, train = AnswerStore(run.path / ANSWERS), with_descriptions(stored_examples(run), classes)
    task, earlier = task_named(run.task), stored_answers(run, train)
    teacher = _teacher(run, train)
    lesson = stored_lesson(run.path / TEACHER) if teacher and for_sheet and not store.lines else None
    return Session(train, task, earlier, _scores(run), store, teacher, seed, lesson)


def _draw_sheet(run: RunFolder, config: ReviewConfig) -> tuple[list[Line], Session]:
    """The lines of a sheet, which is also written if the config has an `output`."""
    if config.output:
        check_new_sheet(config.output, one_per_row=task_named(run.task).one_per_row)
    session = open_session(run, classes=config.classes, seed=config.seed, for_sheet=True)
    lines = session.sheet(_rows_to_ask(run, session, config), config.strategy)
    if config.output:
        write_sheet(
            config.output, lines, session.questions.choices, session.task.how_to_correct, session.examples.descriptions
        )
    return lines, session


def _scores(run: RunFolder) -> Scores:
    labels = read_labels(run, ("p_wrong", "confidence", "suggested_label", "suspect"))
    p_wrong, confidence = (np.array(labels[name], dtype=float) for name in ("p_wrong", "confidence"))
    return Scores(p_wrong, confidence, labels["suggested_label"], labels.get("suspect"))


def _teacher(run: RunFolder, train: Examples) -> "Teacher | None":
    from ..run.teaching import teacher_of

    try:
        return teacher_of(run, train)
    except InputError as error:
        warnings.warn(f"{error} Until then, rows are chosen by the run's own scores.", stacklevel=2)
        return None


def _rows_to_ask(run: RunFolder, session: Session, config: ReviewConfig) -> int:
    if not (left := session.texts_left(labelled=config.strategy != "teach")):
        raise InputError(f"No row of {run.path} is left to review. Export its labels, or push its model.")
    return min(config.rows, left)


def _hand_out_sheet(run: RunFolder, config: ReviewConfig, output: Path) -> None:
    lines, session = _draw_sheet(run, config)
    tell("Wrote", f"{len(lines):,} rows to {output}")
    for_label_studio = output.suffix.lower() == ".json"
    if for_label_studio:
        tell("To do", f"import it into Label Studio, with the config {output.with_suffix('.xml')}, and export JSON")
    else:
        tell("To do", f"say yes or no in is_correct, or better, {session.task.how_to_correct} in corrected_label")
    stored = [session.store.path] if any(line.answered for line in session.store.lines) else []
    tell("Next", next_training(run, [*stored, Path("EXPORT.json") if for_label_studio else output]))


def _in_terminal(run: RunFolder, config: ReviewConfig) -> Session:
    session = open_session(run, classes=config.classes, seed=config.seed)
    with Background(session):
        ask(session, _rows_to_ask(run, session, config), config.strategy)
    return session


def _on_page(run: RunFolder, config: ReviewConfig) -> Session:
    from ..review.web.app import create_app
    from ..review.web.server import HOST, listen, serve

    title, secret = Path(run.metrics["inputs"].get("data") or run.path.resolve()).name, secrets.token_urlsafe(24)
    with listen(config.port) as listener:
        session = open_session(run, classes=config.classes, seed=config.seed)
        address, command = (
            f"http://{HOST}:{listener.getsockname()[1]}/{secret}/",
            next_training(run, [session.store.path]),
        )
        with Background(session) as background:
            tell("Page", address)
            tell("Answers", f"each is saved at once to {session.store.path}. Press Ctrl+C when you are done.")
            if config.browser:
                # Some browsers do not return until they are closed.
                threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
            serve(create_app(background, secret, title=title, command=command, strategy=config.strategy), listener)
    return session
