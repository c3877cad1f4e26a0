#!/usr/bin/env bash
# Follows the conda-forge route of docs/install.md on a temporary copy of the checkout, with CUDA and MPI, and runs
# the tests there. It needs micromamba and 8 GB in TMPDIR, and no root.
# Usage: scripts/test-conda.sh [STARPU_SOURCE_TARBALL]
set -euo pipefail

tarball=${1:+$(realpath "$1")}
micromamba=$(command -v micromamba) || { echo "$0 needs micromamba." >&2 && exit 1; }
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$(dirname "$0")/.."
mkdir "$work/checkout"
git ls-files -z | xargs -0 cp --parents -t "$work/checkout"
cd "$work/checkout"

prefix=$work/env
"$micromamba" create --quiet --yes --root-prefix "$work/mamba" --prefix "$prefix" --file environment.yml

# The caller's modules and CUDA toolkit must not stand in for a missing package.
mapfile -t kept < <(env | grep -E '^(CMAKE_BUILD_PARALLEL_LEVEL|CUDA_VISIBLE_DEVICES|TMPDIR|https?_proxy)=')
inside() {
    env -i HOME="$work" PATH=/usr/bin:/bin "${kept[@]}" "$micromamba" run --prefix "$prefix" "$@"
}
inside scripts/build-starpu.sh .deps/starpu "$tarball"
inside cmake -S . -B build -G Ninja -DCMAKE_INSTALL_PREFIX="$prefix" -DTILEINV_CUDA=ON -DTILEINV_MPI=ON
inside cmake --build build --target install
inside ctest --test-dir build --parallel 2 --output-on-failure

cd "$work"
rm -rf checkout
if ldd "$prefix/bin/tileinv" | grep '=>' | grep -Ev "=> $prefix/|lib(c|m|dl|rt|pthread|resolv|util)\.so"; then
    echo "$0: the program needs those libraries from outside the environment" >&2
    exit 1
fi
"$prefix/bin/tileinv" generate a.h5 --size 2000
"$prefix/bin/tileinv" invert a.h5 x.h5
"$prefix/bin/tileinv" verify a.h5 x.h5
echo "The conda-forge route works."
