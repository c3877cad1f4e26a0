#!/usr/bin/env bash
# After scripts/setup.sh: compiles the CUDA sources with the oldest toolkit that docs/install.md names, or with the given
# one, from conda-forge. It needs micromamba and 3 GB in TMPDIR, and no GPU. CUDAARCHS makes it quicker.
# Usage: scripts/test-oldest-cuda.sh [VERSION]
set -euo pipefail
cd "$(dirname "$0")/.."

version=${1:-12.4}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

micromamba create --quiet --yes --root-prefix "$work/mamba" --prefix "$work/cuda" --channel conda-forge \
    "cuda-version=$version" cuda-nvcc-impl cuda-cudart-dev libcublas-dev libcusolver-dev
toolkit=$(echo "$work"/cuda/targets/*)
cmake -S . -B "$work/build" -G Ninja -DTILEINV_{CUDA,WERROR}=ON -DTILEINV_{MPI,PYTHON,TESTS}=OFF \
    -DCUDAToolkit_ROOT="$toolkit" -DCMAKE_CUDA_COMPILER="$work/cuda/bin/nvcc" | tee "$work/log"
grep -q "CUDA compiler identification is NVIDIA $version\." "$work/log"
ninja -C "$work/build" -t targets all | grep -oE '^CMakeFiles/.*/(codelets/cuda/|runtime/cuda_)[^:]*\.o' |
    xargs cmake --build "$work/build" --target
echo "The CUDA sources compile with CUDA $version."
