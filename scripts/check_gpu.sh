#!/usr/bin/env bash
# Runs the GPU tests, and then mBERT on Hausa and Yorùbá with and without TAPT, on this machine's GPU.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/setup.sh test
bin="${VENV:-.venv}/bin"
"$bin/python" -c 'import sys, torch; sys.exit(0 if torch.cuda.is_available() else "torch finds no CUDA device.")'
"$bin/pytest" -m gpu
"$bin/python" -m benchmarks.zhu --budget cpu --only 'mbert/*' --work benchmarks/work/gpu --results benchmarks/work/gpu
echo "Accuracies, precision and times are in benchmarks/work/gpu/zhu.jsonl."
