"""Check the labels that are worth a person's time: on a page, in the terminal or on a sheet."""

import secrets
import threading
import webbrowser
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ..cells import as_name, name_key
from ..constants import REVIEW_STRATEGIES
from ..data.frames import as_frame
from ..errors import InputError, check_choice, check_range
from ..files import PathLike, check_writable
from ..flags import REQUIRED, option
from ..labels.line import Line
from ..llm import LlmConfig
from ..output import wording
from ..output.console import tell
from ..review.background import Background
from ..review.session import Session
from ..review.sheets import as_table, check_new_sheet, write_sheet
from ..review.terminal import ask
from ..run.evaluation.folder import is_evaluation, next_evaluation
from ..run.evaluation.reviewing import EvaluationSession
from ..run.llm_review import ask_llm
from ..run.reviewing import open_session
from ..run.storage.folder import ANSWERS, RunFolder
from ..run.storage.rows import stored_index
from ..run.summary import next_training
from ..tasks import task_named

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, kw_only=True)
class ReviewConfig(LlmConfig):
    run: PathLike = option(REQUIRED, "an audit, a trained run or an evaluation", positional=True, metavar="RUN")
    web: bool = option(False, "answer on a page in the browser, which learns from each answer")
    port: int = option(0, "the page's port; any free one by default", metavar="N")
    browser: bool = option(True, "open the page; --no-browser only prints its address")
    rows: int = option(200, "how many, for a sheet, the terminal or an LLM; 200 by default", metavar="N")
    output: Path | None = option(None, ".xlsx, .csv, or .json for Label Studio; else it asks here", metavar="SHEET")
    strategy: str = option(
        "teach",
        "teach (the default): the rows that improve the next run most; suspect: the likeliest errors first",
        choices=REVIEW_STRATEGIES,
    )
    classes: str | None = option(None, "a table of every class, and perhaps its description", metavar="FILE", type=str)
    reviewer: str | None = option(None, "who answers, where several people do", metavar="NAME")
    allow_new_classes: bool = option(False, "let a correction in the run's answers.csv name a new class")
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
        self.check_llm()
        if self.llm and (self.web or self.output or self.reviewer or self.strategy == "random"):
            raise InputError(
                "--llm checks the most suspect rows. Leave out --web, --output, --reviewer and --strategy."
            )

    @property
    def name(self) -> str:
        return as_name(self.reviewer)


class Review(NamedTuple):
    """What is reviewed. `command` gives what to type next, from further sheets, and whether it is for the page."""

    session: Session
    folder: Path
    title: str
    command: Callable[[Sequence[Path], bool], str]


def main(config: ReviewConfig) -> None:
    if config.output:
        _hand_out_sheet(config, config.output)
        return
    if config.llm:
        review = open_review(config)
        ask_llm(review.session, config, config.rows)
        tell("Next", review.command((), False))
        return
    review = _on_page(config) if config.web else _in_terminal(config)
    session = review.session
    session.bring_back()
    session.refresh()
    count = len(session.store.lines)
    tell("Saved", f"{count:,} answers" + (f" in {session.store.path}" if count else ""))
    if (judgement := session.learner.judgement) and judgement.answers.doubted:
        tell("In doubt", wording.answers_in_doubt(judgement.answers.doubted))
    if count:
        tell("Next", review.command((), False))


def review_frame(run: RunFolder, config: ReviewConfig) -> "pd.DataFrame":
    if config.web or config.llm:
        raise InputError(
            f"That is a command of its own: hf-noisy review {run.path} {'--web' if config.web else '--llm URL'}"
        )
    lines, _ = _draw_sheet(config)
    return as_frame(*as_table(lines), stored_index(run)[[line.row for line in lines]])


def open_review(config: ReviewConfig, *, for_sheet: bool = False) -> Review:
    run = RunFolder.load(config.run)
    if config.output:
        check_new_sheet(config.output, task_named(run.task))
    if config.reviewer or not for_sheet:
        check_writable(run.path)
    options = {name: getattr(config, name) for name in ("classes", "seed", "allow_new_classes")}
    if not is_evaluation(run):
        session, next_step = open_session(run, for_sheet=for_sheet, **options), next_training
    elif config.llm:
        raise InputError(f"{run.path} is an evaluation, and only a person's answers show a model's true accuracy.")
    else:
        session, next_step = EvaluationSession(run, **options), next_evaluation
    return Review(
        session,
        run.path,
        Path(run.metrics["inputs"].get("data") or run.path.resolve()).name,
        lambda sheets, anywhere: (
            next_step(run, sheets, anywhere=anywhere) + " --allow-new-classes" * config.allow_new_classes
        ),
    )


def _draw_sheet(config: ReviewConfig) -> tuple[list[Line], Review]:
    """The lines of a sheet, which is also written if the config has an `output`."""
    review = open_review(config, for_sheet=True)
    session = review.session
    if not (lines := session.sheet(config.rows, config.strategy, config.name)):
        raise _nothing_left(review)
    if config.output:
        write_sheet(
            config.output, lines, session.questions.choices, session.task.how_to_correct, session.examples.descriptions
        )
    if config.name:
        session.store.hand_out(name_key(config.name), [line.row for line in lines if line.row is not None])
    return lines, review


def _nothing_left(review: Review) -> InputError:
    return InputError(f"No row of {review.folder} is left to review. Go on with: {review.command((), False)}")


def _hand_out_sheet(config: ReviewConfig, output: Path) -> None:
    lines, review = _draw_sheet(config)
    tell("Wrote", f"{len(lines):,} rows to {output}")
    for_label_studio = output.suffix.lower() == ".json"
    if for_label_studio:
        tell("To do", f"import it into Label Studio, with the config {output.with_suffix('.xml')}, and export JSON")
    else:
        how = review.session.task.how_to_correct
        tell("To do", f"say yes or no in is_correct, or better, {how} in corrected_label")
    tell("Next", review.command([Path("EXPORT.json") if for_label_studio else output], False))


def _in_terminal(config: ReviewConfig) -> Review:
    review = open_review(config)
    with Background(review.session):
        if not ask(review.session, config.rows, config.strategy, config.name):
            raise _nothing_left(review)
    return review


def _on_page(config: ReviewConfig) -> Review:
    from ..review.web.app import create_app
    from ..review.web.server import HOST, listen, serve

    secret = secrets.token_urlsafe(24)
    with listen(config.port) as listener:
        review = open_review(config)
        address = f"http://{HOST}:{listener.getsockname()[1]}/{secret}/"
        about = {"title": review.title, "command": review.command((), True), "strategy": config.strategy}
        with Background(review.session) as background:
            tell("Page", address)
            tell("Answers", f"each is saved at once to {review.session.store.path}. Press Ctrl+C when you are done.")
            if config.browser:
                # Some browsers do not return until they are closed.
                threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
            serve(create_app(background, secret, **about, reviewer=config.name), listener)
    return review
