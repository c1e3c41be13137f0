#!/usr/bin/env bash
# Installs the last commit into fresh environments, from a wheel and from a git URL, and uses each outside the checkout.
# Arguments go to `hf-noisy demo`.
set -euo pipefail
root="$(cd "$(dirname "$0")/.." && pwd)"
scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

for source in wheel git; do
  "${PYTHON:-python3}" -m venv "$source"
  package="git+file://$root"
  if [ "$source" = wheel ]; then
    wheel/bin/pip wheel --quiet --no-deps --wheel-dir dist "$package"
    package="$(echo dist/*.whl)"
  fi
  "$source/bin/pip" install --quiet --no-compile --constraint "$root/constraints.txt" "$package"
  "$source/bin/hf-noisy" demo --output-dir "demo-$source" "$@"
  "$source/bin/hf-noisy" train "demo-$source/messages.csv" --model "demo-$source/run2/model" --max-steps 2 \
    --output-dir "run-$source"
done
echo "Both installations work."
