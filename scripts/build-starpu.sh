#!/usr/bin/env bash
# Builds StarPU 1.4 from Debian's source package, with MPI if mpicc is on the PATH.
# Usage: scripts/build-starpu.sh PREFIX [STARPU_SOURCE_TARBALL]
set -euo pipefail

prefix=$(realpath -m "${1:?usage: $0 PREFIX [STARPU_SOURCE_TARBALL]}")
tarball=${2:+$(realpath "$2")}
script=$(realpath "$0")
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# A private sources list leaves the machine's apt state alone.
download_source() {
    local mirror suite system=debian component=main suites=(forky trixie)
    if grep -qi ubuntu /etc/os-release; then # it carries Debian's package
        system=ubuntu component=universe suites=(devel noble)
    fi
    # shellcheck disable=SC2016 # apt expands these fields itself
    mirror=$(apt-get indextargets --format '$(REPO_URI)' "Label: ${system^}" | sed -n 1p) || suites=()
    local apt=(-qq -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=-
        -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" -o APT::Sandbox::User=root)
    mkdir -p lists/partial
    for suite in "${suites[@]}"; do
        echo "deb-src [signed-by=/usr/share/keyrings/$system-archive-keyring.gpg]" \
            "$mirror $suite $component" >sources.list
        apt-get "${apt[@]}" update && apt-get "${apt[@]}" source --download-only starpu &&
            compgen -G 'starpu_1.4*.orig.tar.*' >/dev/null && return
    done
    echo "Could not download StarPU 1.4's source package. Run apt-get update, or pass a tarball as the second argument." >&2
    return 1
}

if [ -z "$tarball" ]; then
    download_source
    tarball=$(compgen -G "$work/starpu_1.4*.orig.tar.*" | head -n 1)
fi
mkdir source
tar -xf "$tarball" -C source --strip-components=1
cd source

# StarPU warns when it has been moved from its prefix, about performance models that tileinv never uses.
sed -i '/_perf_model_add_dir(STARPU_SAMPLING_DIR/d' src/core/perfmodel/perfmodel.c

# A typo in libtool 2.4.7 drops the folder from "-L FOLDER", as conda-forge's GCC spells it. The bare -L then swallows
# crtendS.o, and the link fails on __TMC_END__.
sed -i -E 's/test x(-[LR] = "\$p")/test \1/' configure

# The maxima default to the build machine's, and the result may run elsewhere.
# Blocking drivers let idle workers sleep, so that copy and I/O workers can share the compute cores.
# Its workers drive the GPUs through tileinv's own streams. Its CUDA driver would load CUDA's libraries in every process.
options=(--prefix="$prefix" --enable-maxcpus=256 --enable-maxnumanodes=16 --enable-maxnodes=32
    --disable-static --disable-build-doc --disable-build-examples --disable-build-tests
    --disable-cuda --disable-opencl --disable-fortran --disable-starpupy --disable-socl --disable-starpufft
    --disable-mlr --disable-openmp --disable-glpk --disable-papi --disable-fxt --disable-valgrind
    --disable-gdb --enable-blas-lib=none --enable-blocking-drivers)
command -v mpicc >/dev/null || options+=(--disable-mpi)

echo "Building StarPU into $prefix (about two minutes)"
if ! { ./configure "${options[@]}" && make -j "$jobs" && make install; } >"$work/log" 2>&1; then
    grep -E -B 2 'error:|Error ' "$work/log" | tail -n 40 >&2
    exit 1
fi
cp COPYING.LGPL "$prefix/"
# Its licence asks that whoever passes the library on also passes on its source and our changes.
install -D -m 644 -t "$prefix/source" "$tarball" "$script"
