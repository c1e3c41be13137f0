"""A command in a real process of its own, to which something happens at a chosen point."""

import multiprocessing
import os
import pkgutil
import resource
import signal
import sys
import time
from pathlib import Path

from hf_noisy.cli import main

# Each process is forked from one that has already imported torch.
_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(
    ["hf_noisy.run.stages", "sentence_transformers", "transformers.models.bert.modeling_bert"]
)


def run(words, *, at=None, call=1, send=signal.SIGKILL, max_file_size=None):
    """The exit status and the output. The process gets the signal as it makes that `call` of the function `at`.

    If `send` is a float, the process waits that many seconds instead.
    """
    arguments = (list(map(str, words)), dict(os.environ), at, call, send, max_file_size)
    process = _context.Process(target=_child, args=arguments)
    process.start()
    process.join(300)
    process.kill()
    return process.exitcode, Path("output.txt").read_text(encoding="utf-8")


def run_on_two_machines(words, port, *, victim=1, at=None, call=1, send=signal.SIGKILL):
    """As `run`, for each of two processes that have folders and caches of their own: `machine0` and `machine1`."""
    processes, folders = [], [Path(f"machine{rank}").absolute() for rank in range(2)]
    for rank, folder in enumerate(folders):
        folder.mkdir(exist_ok=True)
        launcher = {"RANK": rank, "WORLD_SIZE": 2, "LOCAL_RANK": 0, "LOCAL_WORLD_SIZE": 1, "MASTER_PORT": port}
        own = {**launcher, "MASTER_ADDR": "127.0.0.1", "HF_NOISY_CACHE": folder / "cache"}
        env = os.environ | {name: str(value) for name, value in own.items()}
        arguments = (list(map(str, words)), env, rank == victim and at, call, send, None, folder)
        processes.append(_context.Process(target=_child, args=arguments))
        processes[-1].start()
    for process in processes:
        process.join(300)
        process.kill()
    outputs = [(folder / "output.txt").read_text(encoding="utf-8") for folder in folders]
    return [process.exitcode for process in processes], outputs


def _child(words, env, at, call, send, max_file_size, folder="."):
    os.chdir(folder)
    os.environ.update(env)
    sys.stdout = sys.stderr = Path("output.txt").open("w", encoding="utf-8", buffering=1)  # noqa: SIM115
    if max_file_size:
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_size, max_file_size))
    if at:
        owner, _, name = at.rpartition(".")
        original, calls = getattr(pkgutil.resolve_name(owner), name), iter(range(1, 10**6))

        def trap(*args, **kwargs):
            if next(calls) == call:
                print(f"Reached {at}")
                time.sleep(send) if isinstance(send, float) else os.kill(os.getpid(), send)
            return original(*args, **kwargs)

        setattr(pkgutil.resolve_name(owner), name, trap)
    sys.exit(main(words))
