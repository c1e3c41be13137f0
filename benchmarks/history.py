"""Which commit made a result, and whether the code that it measures has changed since."""

import subprocess
from functools import cache
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
# What no figure depends on: messages, pages, documentation, and the talk between a run's processes.
_UNMEASURED = ("hf_noisy/cli", "hf_noisy/output", "hf_noisy/trainers/processes.py", "*.md", "*.html", "*.css", "*.js")
# The benchmarks that train no model measure only these.
_TEACHER = ("hf_noisy/teacher", "hf_noisy/maths", "hf_noisy/data/votes", "hf_noisy/modeling/embedder.py")
_MEASURED = {"teacher": _TEACHER, "votes": _TEACHER}
# These draw no rows to review and time no run, so what a run stores for its review is nothing to them.
_ONLY_TRAIN = ("jin", "zhu", "long_runs", "paper_models")
_REVIEWING = (
    "hf_noisy/commands/review.py",
    *(f"hf_noisy/review/{name}.py" for name in ("session", "learner", "progress")),
    *(f"hf_noisy/run/storage/{name}.py" for name in ("results", "lesson")),
)
_CHANGED = "+changes"


def _git(*words: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(["git", "-C", ROOT, *words], capture_output=True, text=True, check=False)


def _differs(commit: str, benchmark: str) -> bool:
    """A commit that git does not know differs too."""
    paths = [*_MEASURED.get(benchmark, ["hf_noisy"]), f"benchmarks/{benchmark}.py"]
    paths += [f":(exclude){path}" for path in _UNMEASURED + (_REVIEWING if benchmark in _ONLY_TRAIN else ())]
    return _git("diff", "--quiet", commit, "--", *paths).returncode != 0


def current_commit(benchmark: str) -> str:
    """The checkout's commit, with a mark if the code has uncommitted changes."""
    commit = _git("rev-parse", "--short=10", "HEAD").stdout.strip() or "unknown"
    return commit + (_CHANGED if _differs(commit, benchmark) else "")


@cache
def _is_outdated(commit: str, benchmark: str) -> bool:
    return commit.endswith(_CHANGED) or _differs(commit, benchmark)


def is_outdated(result: dict[str, Any], benchmark: str) -> bool:
    """Whether the library or the benchmark has changed since the result was measured."""
    return _is_outdated(result.get("commit", "unknown"), benchmark)
