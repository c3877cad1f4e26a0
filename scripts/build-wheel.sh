#!/usr/bin/env bash
# After scripts/setup.sh: builds a wheel that holds the Python package, the command and all their libraries but cuBLAS
# and cuSOLVER. It has no MPI. PYTHON names the Python that it is for, and CMAKE_ARGS holds options for CMake.
# Usage: scripts/build-wheel.sh [OUTPUT_DIR]
set -euo pipefail
shopt -s inherit_errexit

checkout=$(realpath "$(dirname "$0")/..")
output=$(realpath -m "${1:-$checkout/dist}")
starpu=$checkout/.deps/starpu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"${PYTHON:-python3}" -m venv "$work/tools"
PATH=$work/tools/bin:$PATH
pip install --quiet --upgrade pip 'auditwheel>=6.5' patchelf wheel
build=$checkout/build-wheel-$(python -c 'import sys; print(sys.implementation.cache_tag)')
system=/usr/lib/$(cc -print-multiarch)
cd "$work"

# Replaces the folder `tree` by the wheel in a folder.
unpack() {
    rm -rf tree
    wheel unpack --dest unpacked "$1"/*.whl >/dev/null
    mv unpacked/* tree
}

compile() {
    local flags
    [ ! -d /usr/local/cuda/bin ] || PATH=$PATH:/usr/local/cuda/bin
    # The wheel carries StarPU's source, so it must be the one that we built.
    [ -d "$starpu/source" ] || "$checkout/scripts/build-starpu.sh" "$starpu"
    mkdir -p "$build"
    cc -O2 -fPIC -fvisibility=hidden -c "$checkout/cmake/old_symbols.c" -o "$build/old_symbols.o"
    flags="\"$build/old_symbols.o\"$(nm "$build/old_symbols.o" | sed -n 's/.* __wrap_/ -Wl,--wrap=/p' | tr -d '\n')"
    CXX=${CXX:-c++} CMAKE_ARGS="${CMAKE_ARGS:-} -DTILEINV_MPI=OFF" pip wheel --no-deps --wheel-dir compiled \
        -C build-dir="$build" -C cmake.define.CMAKE_CXX_STANDARD_LIBRARIES="$flags" "$checkout"
    unpack compiled
}

# Usage: stand_in SONAME LIBRARY
# Makes a library in which each function that LIBRARY takes from SONAME returns 0, so that no handle can be opened.
stand_in() {
    local soname=$1 version functions
    version=$(objdump -p "$2" | sed -n "/required from $soname:/{n;s/.* //p}")
    [ -n "$version" ] || return 0
    mapfile -t functions < <(nm -D --undefined-only --just-symbols "$2" | sed -n "s/@$version\$//p")
    printf 'long %s(void) { return 0; }\n' "${functions[@]}" |
        cc -shared -fPIC -x c - -o "stand-ins/$soname" -Wl,-soname,"$soname",--version-script=<(echo "$version { *; };")
}

# HDF5 finds these beside itself: see add_bundled_plugins in io/hdf5/sources.cpp.
add_filters() {
    local filters=tree/tileinv/lib/tileinv-filters
    install -D -t "$filters" "$system"/hdf5/serial/plugins/lib{lzf_filter,H5Zblosc}.so
    # Debian's lzf plugin is not linked to the libraries that it calls.
    patchelf --add-needed liblzf.so.1 --add-needed "$(patchelf --print-soname "$system/libhdf5_serial.so")" \
        "$filters/liblzf_filter.so"
}

bundle_libraries() {
    local command extension command_path extension_path
    command=$(echo tree/*.data/scripts/tileinv)
    extension=$(echo tree/tileinv/_core.*.so)
    command_path=$(patchelf --print-rpath "$command" | tr : '\n' | grep ORIGIN | paste -sd :)
    extension_path=$(patchelf --print-rpath "$extension" | tr : '\n' | grep ORIGIN | paste -sd :)

    # tileinv opens no URL, and asks hwloc about no disk. These would bring 30 libraries that slow every start.
    mkdir stand-ins
    stand_in libcurl.so.4 "$system/libhdf5_serial.so"
    stand_in libcurl-gnutls.so.4 "$system/libcfitsio.so"
    stand_in libudev.so.1 "$system/libhwloc.so"

    # auditwheel copies StarPU like the other libraries. Where the command lies, it would put a Python script in its place.
    rm tree/tileinv/lib/{libstarpu*,COPYING.LGPL}
    mv "$command" tree/tileinv/lib
    mkdir prepared
    wheel pack tree --dest-dir prepared >/dev/null
    LD_LIBRARY_PATH=$work/stand-ins:$starpu/lib auditwheel repair --lib-sdir /lib -z 0 --wheel-dir repaired prepared/*.whl
    unpack repaired
    install -D tree/tileinv/lib/tileinv "$command"
    rm tree/tileinv/lib/tileinv
    patchelf --force-rpath --set-rpath "$command_path" "$command"
    patchelf --force-rpath --set-rpath "$extension_path" "$extension"
}

add_licences() {
    local library name package packages=(libcli11-dev libfast-float-dev nlohmann-json3-dev)
    for library in tree/tileinv/lib/{,tileinv-filters/}*.so*; do
        name=$(basename "$library" | sed -E 's/-[0-9a-f]{8}\././')
        if [[ $name != libstarpu-* && ! -e stand-ins/$name ]]; then
            packages+=("$(dpkg --search "*/$name" | sed -n '1s/:.*//p')")
        fi
    done
    for package in "${packages[@]}"; do
        install -D -m 644 "/usr/share/doc/$package/copyright" "$licences/$package/copyright"
    done
    cp -rL /usr/share/common-licenses "$licences"
    install -D -m 644 -t "$licences/starpu" "$starpu/COPYING.LGPL" "$starpu"/source/*
    add_python_licence nanobind nanobind
    sed '/\*\//q' tools/lib/*/site-packages/nanobind/ext/robin_map/include/tsl/robin_map.h >"$licences/nanobind/robin_map"
    cp "$checkout/cmake/wheel-notice.txt" "$licences/README"
    dpkg-query --show -f '    ${Package}: ${source:Package}=${source:Version}\n' "${packages[@]}" | sort -u >>"$licences/README"
}

# Usage: add_python_licence REQUIREMENT DISTRIBUTION
add_python_licence() {
    pip install --quiet "$1"
    mkdir "$licences/$2"
    find tools/lib/*/site-packages/"$2"*.dist-info -type f -iname 'licen*' -print0 | xargs -0 cp -t "$licences/$2"
}

# Any release of the same major version serves, so that those which PyTorch has chosen can stay.
add_cuda_extra() {
    local major=${1%.*} suffix=
    [ "$major" != 12 ] || suffix=-cu12
    {
        echo 'Provides-Extra: cuda'
        printf 'Requires-Dist: nvidia-%s; extra == "cuda"\n' "cublas$suffix==$major.*" "cusolver$suffix==$((major - 1)).*"
    } | sed -i '/^Requires-Python:/r /dev/stdin' tree/*.dist-info/METADATA
    add_python_licence "cuda-toolkit[cudart]==$1.*" nvidia_cuda_runtime
}

compile
add_filters
bundle_libraries
licences=$(echo tree/*.dist-info)/licenses
add_licences
cuda=$(<"$build/cuda-version")
[ -z "$cuda" ] || add_cuda_extra "$cuda"
mkdir -p "$output"
wheel pack tree --dest-dir "$output"
