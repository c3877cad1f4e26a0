#!/usr/bin/env bash
# Runs the library's tests under ThreadSanitizer, without CUDA, MPI and Python. It takes too long for CI.
# Usage: scripts/test-threads.sh [CTEST OPTIONS]
set -euo pipefail
cd "$(dirname "$0")/.."

cmake -S . -B build-threads -G Ninja -DTILEINV_{CUDA,MPI,PYTHON}=OFF -DCMAKE_CXX_FLAGS_RELEASE='-O1 -g1' \
    -DCMAKE_CXX_FLAGS=-fsanitize=thread
cmake --build build-threads --target tileinv_tests
# Older sanitizers fail on the address layouts of newer kernels. Some tests fork while threads run.
TSAN_OPTIONS='halt_on_error=1 die_after_fork=0' setarch --addr-no-randomize \
    ctest --test-dir build-threads --parallel "$(nproc)" --output-on-failure --label-exclude 'command|examples' "$@"
