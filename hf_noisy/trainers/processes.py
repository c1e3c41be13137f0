"""What the processes of one run tell each other outside the training step.

It goes over a CPU group of its own. Over NCCL, each message would wait for the GPU, and a long wait for the main
process would pass `ddp_timeout` and end the run.
"""

import atexit
import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from ..errors import InputError, RunError
from ..files import staged
from ..output.console import is_main_process

T = TypeVar("T")
Share = Callable[[Iterable[Any]], Iterator[Any]]
# A process that dies closes its connections, so the others do not wait this long for it.
_LONGEST_WAIT = timedelta(days=7)
# How gloo, NCCL and the launcher's store say that the other end is gone.
_LOST = re.compile(r"(?is)gloo.*(by peer|broken pipe)|nccl.*remote process exited|failed to recv")
_group_beside: dict[Any, Any] = {}
_is_alone = ContextVar("is_alone", default=False)


class _Outcome(NamedTuple):
    result: Any = None
    failure: Exception | None = None

    def get(self) -> Any:
        if self.failure is not None:
            raise self.failure
        return self.result


def _attempt(action: Callable[[], Any]) -> _Outcome:
    """The other processes take no part in `action`, so within it this one acts as if it were the only one."""
    before = _is_alone.set(True)
    try:
        return _Outcome(action())
    except (InputError, RunError, OSError) as error:
        return _Outcome(failure=error)
    finally:
        _is_alone.reset(before)


def _cpu_group() -> Any:
    """None without a launcher. Torch is imported late, so that a command can refuse bad input at once."""
    import torch.distributed as dist

    if _is_alone.get() or not (dist.is_available() and dist.is_initialized()):
        return None
    if (world := dist.group.WORLD) not in _group_beside:
        _group_beside[world] = dist.new_group(backend="gloo", timeout=_LONGEST_WAIT)
        atexit.register(_close_group, world)
    return _group_beside[world]


def _close_group(world: Any) -> None:
    """Ends the group's threads. One that frees its last message while Python shuts down aborts the process."""
    import torch.distributed as dist

    group = _group_beside.pop(world)
    if world is dist.group.WORLD:
        dist.destroy_process_group(group)


def join(*, use_cpu: bool = False, ddp_backend: str | None = None, ddp_timeout: int = 1800, **_: Any) -> None:
    """Meet the launcher's other processes, if there are any, and take one of the GPUs, as `TrainingArguments` does."""
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        from accelerate import PartialState

        from ..modeling.hardware import best_device

        PartialState(best_device(use_cpu).type == "cpu", backend=ddp_backend, timeout=timedelta(seconds=ddp_timeout))


@contextmanager
def peer_advice() -> Iterator[None]:
    """A `RunError` for the loss of another process, which any message to it or any training step may run into."""
    try:
        yield
    except RuntimeError as error:
        if int(os.environ.get("WORLD_SIZE", 1)) > 1 and _LOST.search(str(error)):
            raise RunError(
                "Another process of this run has ended, or cannot be reached. Its own output may say why. Repeat the "
                "command on every machine; for train, with --resume."
            ) from error
        raise


def on_main(action: Callable[[], T]) -> T:
    """Run `action` on the main process alone. Every process gets its result, or its error."""
    import torch.distributed as dist

    group = _cpu_group()
    outcome = [_attempt(action) if is_main_process() else _Outcome()]
    if group is not None:
        dist.broadcast_object_list(outcome, src=0, group=group)
    return outcome[0].get()


def with_help(action: Callable[[Share], T], work: Callable[[Any], Any]) -> T:
    """As `on_main`, but `action` gets a stand-in for `map(work, parts)` that deals the parts out to all processes."""
    import torch.distributed as dist

    if (group := _cpu_group()) is None:
        return action(partial(map, work))
    count = dist.get_world_size()

    def take_turn(hands: list[Any] | None) -> list[Any] | None:
        """The main process gives each a list of parts, or `None` to end, and gets the outcomes."""
        hand, outcomes = [None], list[Any]([None] * count)
        dist.scatter_object_list(hand, hands, src=0, group=group)
        if hand[0] is None:
            return None
        dist.gather_object(_attempt(lambda: list(map(work, hand[0] or ()))), hands and outcomes, dst=0, group=group)
        return outcomes

    def share(parts: Iterable[Any]) -> Iterator[Any]:
        waiting = iter(parts)
        while any(hands := [list(islice(waiting, 1)) for _ in range(count)]):
            for outcome in take_turn(hands) or ():
                yield from outcome.get()

    if is_main_process():
        outcome = _attempt(lambda: action(share))
        take_turn([None] * count)
    else:
        while take_turn(None):
            pass
    return on_main(lambda: outcome.get())


def from_all(value: T) -> list[T]:
    """The value that each process gives, in their order."""
    import torch.distributed as dist

    if (group := _cpu_group()) is None:
        return [value]
    values = [value] * dist.get_world_size()
    dist.all_gather_object(values, value, group=group)
    return values


def copy_from_main(folder: Path) -> None:
    """Give `folder` the files that it has on the main process, on the machines that do not share it."""
    if _cpu_group() is None or os.environ.get("LOCAL_WORLD_SIZE") == os.environ.get("WORLD_SIZE"):
        return
    own = {file.name: _hash(file) for file in folder.glob("*") if file.is_file()}
    lacking = {name for name, digest in on_main(lambda: own).items() if own.get(name) != digest}
    for name in sorted(set[str]().union(*from_all(lacking))):
        content = on_main((folder / name).read_bytes)
        if name in lacking:
            with staged(folder / name) as copy:
                copy.write_bytes(content)


def _hash(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def highest(number: int) -> int:
    """The highest of the numbers that the processes give."""
    import torch
    import torch.distributed as dist

    numbers = torch.tensor(number)
    if (group := _cpu_group()) is not None:
        dist.all_reduce(numbers, dist.ReduceOp.MAX, group=group)
    return int(numbers)
