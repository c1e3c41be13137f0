#!/usr/bin/env bash
# Runs the GPU tests, mBERT on Hausa and Yorùbá with and without TAPT, and the race against Trainer.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/setup.sh test
bin="${VENV:-.venv}/bin"
"$bin/python" -c 'import sys, torch; sys.exit(0 if torch.cuda.is_available() else "torch finds no CUDA device.")'
"$bin/pytest" -m gpu
"$bin/python" -m benchmarks.zhu --budget cpu --only 'mbert/*' --work benchmarks/work/gpu --results benchmarks/work/gpu
"$bin/python" -m benchmarks.speed --only 'gpu/*' --work benchmarks/work/gpu --results benchmarks/work/gpu
"$bin/python" -m benchmarks.time_spent --work benchmarks/work/gpu --results benchmarks/work/gpu
echo "Accuracies, precision and times are in benchmarks/work/gpu/*.jsonl."
