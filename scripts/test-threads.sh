#!/usr/bin/env bash
# Runs the library's tests under ThreadSanitizer, without CUDA, MPI and Python. It takes too long for CI.
# Usage: scripts/test-threads.sh [CTEST OPTIONS]
set -euo pipefail
cd "$(dirname "$0")/.."

# The loader would choose among a function's clones before the sanitizer has started, and crash.
cmake -S . -B build-threads -G Ninja -DTILEINV_{CUDA,MPI,PYTHON}=OFF -DCMAKE_CXX_FLAGS_RELEASE='-O1 -g1' \
    -DCMAKE_CXX_FLAGS="-fsanitize=thread '-Dtarget_clones(...)='"
cmake --build build-threads --target tileinv_tests
# Older sanitizers fail on the address layouts of newer kernels. None follows a child that is forked beside threads.
TSAN_OPTIONS=halt_on_error=1 setarch --addr-no-randomize \
    ctest --test-dir build-threads --parallel "$(nproc)" --output-on-failure --label-exclude 'command|examples' \
    --exclude-regex Forked "$@"
