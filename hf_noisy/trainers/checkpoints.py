"""Telling a complete checkpoint from one that a kill cut short."""

import json
import re
from pathlib import Path

from ..files import write_text

# Written last. It lists the size of every other file.
_MANIFEST = "complete.json"


def seal(checkpoint: Path) -> None:
    files = (file for file in checkpoint.rglob("*") if file.is_file() and file.name != _MANIFEST)
    sizes = {file.relative_to(checkpoint).as_posix(): file.stat().st_size for file in files}
    write_text(checkpoint / _MANIFEST, json.dumps(sizes))


def is_complete(checkpoint: Path) -> bool:
    try:
        sizes = json.loads((checkpoint / _MANIFEST).read_text(encoding="utf-8"))
        return all((checkpoint / name).stat().st_size == size for name, size in sizes.items())
    except (OSError, ValueError):
        return False


def newest_complete(folder: Path) -> Path | None:
    steps = {
        int(match[1]): path for path in folder.glob("*") if (match := re.fullmatch(r"checkpoint-(\d+)", path.name))
    }
    return next((steps[step] for step in sorted(steps, reverse=True) if is_complete(steps[step])), None)
