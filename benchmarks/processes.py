"""Timing a whole process."""

import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import torch

from .cells import HERE


def run_python(*words: Any, threads: int | None = None) -> dict[str, float]:
    """Wall time and CPU time in seconds, and the peak resident memory in GB."""
    limits = (
        dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS"), str(threads)) if threads else {}
    )
    with tempfile.NamedTemporaryFile() as costs:
        command = [sys.executable, "-m", "benchmarks.costs", costs.name, sys.executable, *map(str, words)]
        if subprocess.call(command, cwd=HERE.parent, env=os.environ | limits):
            raise SystemExit(f"{' '.join(map(str, words))} failed.")
        return json.load(costs)


def hardware() -> str:
    if torch.cuda.is_available():
        return torch.cuda.get_device_name()
    name = torch.cpu.get_capabilities().get("cpu_name") or platform.machine()
    return f"{name}, {torch.backends.cpu.get_cpu_capability()}"


def best_product_rate(dtype: torch.dtype = torch.float32) -> float:
    """The most FLOP/s that one large matrix product reaches here."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    size, times = 8192 if device == "cuda" else 1536, []
    matrix = torch.randn(size, size, dtype=dtype, device=device)
    for _ in range(10):
        started = time.perf_counter()
        (matrix @ matrix)[0, 0].item()
        times.append(time.perf_counter() - started)
    return 2 * size**3 / min(times)


def write_csv(path: Path, rows: Any) -> Path:
    from hf_noisy.data.writing import write_table

    write_table(path, ["text", "label"], ((row["text"], row["label"]) for row in rows))
    return path
