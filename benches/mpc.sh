#!/usr/bin/env bash
# Prints the rounds, CPU seconds and peak memory of `rivus mpc` on each workload, clang included.
# It needs clang and GNU time.
set -euo pipefail
cd "$(dirname "$0")/.."
[[ -v RIVUS ]] || cargo build --release --quiet

measure() {
  local summary
  summary=$(env time -f '%U+%S s, %M kB' "${RIVUS:-target/release/rivus}" mpc "$@" --protocol rep3 --trust-inputs -o target/mpc 2>&1)
  echo "${*##*/}: ${summary%%,*}, ${summary##*$'\n'}"
}

for source in fixtures/mpc/workloads/*/*.c; do measure "$source"; done
for size in 300000 1000000 3000000; do measure fixtures/mpc/layers.c -DN=$size; done
measure fixtures/mpc/workloads/dot_product/dot_product.c -DN=1000000
measure fixtures/mpc/workloads/matmul/matmul.c -DN=256
