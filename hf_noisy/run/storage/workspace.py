"""A run's folder while it is being made: who owns it, what it was started with, and which stages are done."""

import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ...errors import InputError
from ...files import PARTIAL_PREFIX, check_writable, read_versioned, write_text, write_versioned
from ...output.console import is_main_process
from ...trainers.processes import from_all, on_main
from . import migrations
from .folder import CHECKPOINTS, CONTENTS, FORMAT_VERSION, RECIPE

_LOCK = ".lock"


def check_folder(folder: Path, *, resume: bool, contents: tuple[str, ...] = CONTENTS) -> None:
    """Refuse a folder that a run would have to overwrite, or could not write to. Only the main process has results."""
    if not is_main_process():
        return
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give a folder as --output-dir.")
    check_writable(folder)
    if (folder / RECIPE).exists():
        if not resume:
            raise InputError(f"{folder} already holds a run. Choose another --output-dir, or go on with --resume.")
    elif taken := [name for name in contents if (folder / name).exists()]:
        raise InputError(
            f"{folder} already holds {taken[0]}, which a run would overwrite. Choose another --output-dir."
        )


def begun_with(folder: Path) -> dict[str, Any]:
    """The recipe of the run in `folder`, as today's version would have written it. Empty if there is none."""
    if not (folder / RECIPE).is_file():
        return {}
    stored = read_versioned(folder / RECIPE, FORMAT_VERSION)
    return migrations.recipe(stored["recipe"], stored["format_version"])


@contextmanager
def claimed(
    folder: Path, recipe: dict[str, Any], *, resume: bool, contents: tuple[str, ...] = CONTENTS
) -> Iterator[None]:
    """Hold `folder` for one run. A resumed run must have the `recipe` that it was started with.

    A new run that fails before it has saved anything gives the folder back as it was.
    """
    recipe = json.loads(json.dumps(recipe, default=str))
    existed = folder.exists()

    def claim() -> bool:
        folder.mkdir(parents=True, exist_ok=True)
        try:
            stack.enter_context(FileLock(folder / _LOCK, blocking=False))
        except Timeout:
            raise InputError(f"Another run is using {folder}. Wait for it, or choose another --output-dir.") from None
        check_folder(folder, resume=resume, contents=contents)
        for leftover in list(folder.rglob(f"{PARTIAL_PREFIX}*")):
            shutil.rmtree(leftover, ignore_errors=True)
        if (folder / RECIPE).exists():
            _check_same(folder, begun_with(folder), recipe)
            return False
        write_versioned(folder / RECIPE, {"recipe": recipe}, FORMAT_VERSION)
        return True

    _check_machines_agree(from_all(recipe))
    with ExitStack() as stack:
        is_new = on_main(claim)
        try:
            yield
        except Exception:
            if is_new and is_main_process() and not _has_saved_work(folder, contents):
                shutil.rmtree(folder / CHECKPOINTS, ignore_errors=True)
                (folder / RECIPE).unlink()
                stack.close()
                with suppress(OSError):
                    (folder / _LOCK).unlink(missing_ok=True)
                    if not existed:
                        folder.rmdir()
            raise


def _check_machines_agree(recipes: list[dict[str, Any]]) -> None:
    """Each reads its own copy of the data and the model, and a recipe has their hashes."""
    for process, recipe in enumerate(recipes):
        if names := [name for name in recipe if name.startswith("the ") and recipe[name] != recipes[0].get(name)]:
            raise InputError(
                f"Process {process} differs from the main one in {names[0]}. Give every machine the same files and "
                "the same command."
            )


def _has_saved_work(folder: Path, contents: tuple[str, ...]) -> bool:
    results = (name for name in contents if name not in (RECIPE, CHECKPOINTS))
    saved = (path.is_file() for path in (folder / CHECKPOINTS).rglob("*"))
    return any((folder / name).exists() for name in results) or any(saved)


def _check_same(folder: Path, before: dict[str, Any], now: dict[str, Any]) -> None:
    differences = [
        f"{name} changed"
        if name.startswith("the ")
        else f"{name} was {before.get(name)!r} and is now {now.get(name)!r}"
        for name in dict.fromkeys([*before, *now])
        if before.get(name) not in (now.get(name), migrations.NOT_RECORDED)
    ]
    if differences:
        raise InputError(
            f"Cannot resume {folder}: {'; '.join(differences[:5])}. Repeat the first command, or choose another "
            "--output-dir."
        )


def once(folder: Path, stage: str, work: Callable[[Path], Any]) -> Any:
    """The result of a side stage, which is kept so that a resumed run does not repeat it.

    `work` gets a folder for its checkpoints, and returns something that JSON can hold.
    """
    result_file, scratch = folder / CHECKPOINTS / f"{stage}.json", folder / CHECKPOINTS / stage
    if on_main(result_file.exists):
        return json.loads(on_main(lambda: result_file.read_text(encoding="utf-8")))
    result = work(scratch)
    on_main(lambda: write_text(result_file, json.dumps(result)))
    on_main(lambda: shutil.rmtree(scratch, ignore_errors=True))
    return result
