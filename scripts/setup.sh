#!/usr/bin/env bash
# On Debian or Ubuntu: installs what tileinv needs, builds it in build/, and inverts a sample file.
# Arguments go to CMake.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/packages.sh
. scripts/packages.sh

install_packages build-essential ca-certificates cmake file ninja-build pkg-config \
    libcli11-dev libfmt-dev libgmock-dev libgtest-dev libhdf5-dev libhwloc-dev libopenblas-dev libxxhash-dev \
    nlohmann-json3-dev zlib1g-dev libcfitsio-dev libfast-float-dev libmatio-dev libzip-dev \
    python3-dev python3-venv
install_packages hdf5-plugin-lzf liblzf1 hdf5-filter-plugin-blosc-serial ||
    echo "This release lacks HDF5's lzf or blosc plugin, so files compressed with it will be refused."

[ ! -d /usr/local/cuda/bin ] || PATH=$PATH:/usr/local/cuda/bin

# A StarPU suits if its idle workers sleep, and it has MPI where this machine does.
starpu_suits() {
    local folder config
    folder=$(PKG_CONFIG_PATH=$PWD/.deps/starpu/lib/pkgconfig:${PKG_CONFIG_PATH:-} \
        pkg-config --variable=starpu_includedir starpu-1.4 2>/dev/null) || return 1
    config=$(cat "$folder/starpu_config.h" 2>/dev/null) || return 1
    [[ $config != *'#define STARPU_NON_BLOCKING_DRIVERS 1'* ]] || return 1
    ! command -v mpicc >/dev/null || [[ $config == *'#define STARPU_USE_MPI 1'* ]]
}
if ! starpu_suits; then
    rm -rf .deps/starpu build/CMakeCache.txt
    scripts/build-starpu.sh .deps/starpu
fi

cmake -S . -B build -G Ninja "$@"
cmake --build build --target tileinv tileinv_command

build/bin/tileinv generate build/sample.h5 --size 2000 --overwrite
build/bin/tileinv invert build/sample.h5 build/sample-inverse.h5 --overwrite
echo "The program is build/bin/tileinv"
