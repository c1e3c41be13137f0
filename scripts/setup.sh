#!/usr/bin/env bash
# Installs hf_noisy into .venv, at the versions that it is tested with.
#
# Usage: scripts/setup.sh [EXTRAS], as in scripts/setup.sh test
# PYTHON names the interpreter, VENV another folder, and CONSTRAINTS another file of versions.
set -euo pipefail
cd "$(dirname "$0")/.."
venv="${VENV:-.venv}"
constraints="${CONSTRAINTS:-constraints.txt}"

[ -x "$venv/bin/python" ] || "${PYTHON:-python3}" -m venv "$venv"
pip=("$venv/bin/python" -m pip)

# On Linux, PyPI's torch brings several GB of CUDA libraries. A pip that has its own sources keeps to them.
index=()
if [ "$(uname)" = Linux ] && ! command -v nvidia-smi >/dev/null; then
  "${pip[@]}" config list | grep -E 'index-url|find-links' >/dev/null ||
    index=(--extra-index-url https://download.pytorch.org/whl/cpu)
fi

echo "Installing into $venv. The first time, this takes a minute or two."
"${pip[@]}" install --quiet --no-compile ${index[@]+"${index[@]}"} "$(grep '^torch==' "$constraints")"
"${pip[@]}" install --quiet --no-compile --constraint "$constraints" --editable ".${1:+[$1]}"
