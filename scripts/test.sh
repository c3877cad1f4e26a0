#!/usr/bin/env bash
# Builds and runs all the tests. Those that need a GPU report themselves skipped without one.
# Arguments go to CMake.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/packages.sh
. scripts/packages.sh

install_packages python3-dev
install_python_packages -r tests/requirements.txt
scripts/setup.sh "$@"
cmake --build build
ctest --test-dir build --parallel "$(nproc)" --output-on-failure
