#!/usr/bin/env bash
# Sets everything up, and runs every check. Arguments go to pytest; offline, give it -m "not network".
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/setup.sh test
# Without stored bytecode, each of the tests' processes would compile torch anew.
unset PYTHONDONTWRITEBYTECODE
bin="${VENV:-.venv}/bin"
"$bin/ruff" check .
"$bin/ruff" format --check .
"$bin/mypy"
"$bin/pytest" --numprocesses 2 --dist loadfile "$@"
