#!/usr/bin/env bash
# Runs the formatters' checks, the linters and the type checker. It needs a configured build/.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/packages.sh
. scripts/packages.sh

install_packages clang-format clang-tidy git shellcheck
install_python_packages ruff==0.14.0 mypy==1.18.2 numpy

git ls-files -z '*.c' '*.h' '*.cpp' '*.hpp' '*.cu' '*.cuh' | xargs -0 clang-format --dry-run -Werror
git ls-files -z '*.sh' .ci/run | xargs -0 shellcheck --external-sources
.deps/venv/bin/ruff check .
.deps/venv/bin/ruff format --check .
.deps/venv/bin/mypy
run-clang-tidy -p build -quiet '\.(cpp|c)$'
# The comparison script compiles this one itself, so the build does not list it.
if mpi_flags=$(pkg-config --silence-errors --cflags ompi); then
    xargs clang-tidy --quiet scripts/compare/scalapack.cpp -- -std=c++17 <<<"$mpi_flags"
fi
