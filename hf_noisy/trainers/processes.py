"""What the processes of one run tell each other outside the training step.

It goes over a CPU group of its own. Over NCCL, each message would wait for the GPU, and a long wait for the main
process would pass `ddp_timeout` and end the run.
"""

import atexit
from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypeVar

from ..errors import InputError, RunError
from ..output.console import is_main_process

T = TypeVar("T")
# A process that dies closes its connections, so the others do not wait this long for it.
_LONGEST_WAIT = timedelta(days=7)
_group_beside: dict[Any, Any] = {}


def _cpu_group() -> Any:
    """None without a launcher. Torch is imported late, so that a command can refuse bad input at once."""
    import torch.distributed as dist

    if not (dist.is_available() and dist.is_initialized()):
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


def on_main(action: Callable[[], T]) -> T:
    """Run `action` on the main process alone. Every process gets its result, or its error."""
    import torch.distributed as dist

    group = _cpu_group()
    outcome: list[Any] = [None, None]
    if is_main_process():
        try:
            outcome[0] = action()
        except (InputError, RunError, OSError) as error:
            outcome[1] = error
    if group is not None:
        dist.broadcast_object_list(outcome, src=0, group=group)
    result, failure = outcome
    if failure is not None:
        raise failure
    return result


def highest(number: int) -> int:
    """The highest of the numbers that the processes give."""
    import torch
    import torch.distributed as dist

    numbers = torch.tensor(number)
    if (group := _cpu_group()) is not None:
        dist.all_reduce(numbers, dist.ReduceOp.MAX, group=group)
    return int(numbers)
