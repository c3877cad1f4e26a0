#!/usr/bin/env bash
# Follows the conda-forge route of docs/install.md in a temporary folder, then runs the command's tests on the
# installed program, which is built on HDF5 2. It needs micromamba, and scripts/test.sh to have run.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

micromamba create --quiet --yes --prefix "$work/env" --file environment.yml
inside() { micromamba run --prefix "$work/env" "$@"; }
WITH_CUDA=no inside scripts/build-starpu.sh "$work/env"
inside cmake -S . -B "$work/build" -G Ninja -DTILEINV_TESTS=OFF -DCMAKE_PREFIX_PATH="$work/env" \
    -DCMAKE_INSTALL_PREFIX="$work/env"
inside cmake --build "$work/build" --target install

TILEINV=$work/env/bin/tileinv TILEINV_FAULTS=$PWD/build/lib/libtileinv_faults.so \
    .deps/venv/bin/pytest -q -p no:cacheprovider tests/apps/test_files.py tests/apps/test_command.py
