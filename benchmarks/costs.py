"""`python -m benchmarks.costs FILE COMMAND...` runs the command, and writes its time and peak memory to the file.

A process's peak memory starts from its parent's, so the parent has to be as small as this one.
"""

import json
import resource
import subprocess
import sys
import time
from pathlib import Path


def main(file: str, *command: str) -> int:
    started = time.monotonic()
    status = subprocess.call(command)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    costs = {
        "seconds": round(time.monotonic() - started, 1),
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 1),
        # macOS counts bytes, and Linux kibibytes.
        "memory": round(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9, 2),
    }
    Path(file).write_text(json.dumps(costs))
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
