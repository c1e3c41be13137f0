#!/usr/bin/env bash
# Sets everything up, and runs the demo. Arguments go to `hf-noisy demo`.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/setup.sh
"${VENV:-.venv}/bin/hf-noisy" demo "$@"
echo "To use hf-noisy in this shell: source ${VENV:-.venv}/bin/activate"
