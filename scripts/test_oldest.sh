#!/usr/bin/env bash
# Runs the tests on the oldest version of each dependency that pyproject.toml admits. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
export VENV="${VENV:-.venv-oldest}" CONSTRAINTS="${CONSTRAINTS:-build/oldest.txt}"
mkdir -p "$(dirname "$CONSTRAINTS")"
sed -nE 's/^    "([a-z0-9-]+)>=([0-9.]+).*/\1==\2/p' pyproject.toml >"$CONSTRAINTS"
scripts/setup.sh test
"$VENV/bin/pytest" --numprocesses 2 --dist loadfile "$@"
