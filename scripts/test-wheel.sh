#!/usr/bin/env bash
# Installs a wheel in a new environment outside the checkout, and uses it. PYTHON names the Python that it is for.
# With --cuda it also installs NVIDIA's wheels, which take 1.5 GB. Otherwise other files stand in for them.
# Usage: scripts/test-wheel.sh WHEEL [--cuda]
set -euo pipefail

wheel=$(realpath "${1:?usage: $0 WHEEL [--cuda]}")
extra=${2:+[cuda]}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset LD_LIBRARY_PATH PYTHONPATH HDF5_PLUGIN_PATH

fail() {
    echo "$0: $*" >&2
    exit 1
}

"${PYTHON:-python3}" -m venv venv
PATH=$work/venv/bin:$PATH
pip install --quiet --no-compile "$wheel$extra" h5py hdf5plugin patchelf
site=$(echo "$work"/venv/lib/python*/site-packages)
binaries=("$work/venv/bin/tileinv" "$site"/tileinv/_core.*.so)

stands_alone() {
    # These are the libraries that a manylinux wheel may take from the system.
    if ldd "${binaries[@]}" "$site"/tileinv/lib/tileinv-filters/* | grep '=>' |
        grep -Ev "=> $work/venv/|lib(c|m|z|gcc_s|stdc\+\+)\.so"; then
        fail "the wheel needs those libraries from outside"
    fi
    tar -tf "$site"/tileinv-*.dist-info/licenses/starpu/*.tar.* | grep /include/starpu.h >/dev/null ||
        fail "the wheel lacks StarPU's source"
}

runs_the_main_job() {
    tileinv generate a.h5 --size 1000
    tileinv invert a.h5 x.h5 --tile-width 128 --quiet
    tileinv verify a.h5 x.h5
}

reads_filters() {
    local filter
    python - <<'END'
import h5py, hdf5plugin, numpy as np
for name, options in {"lzf": {"compression": "lzf"}, "blosc": hdf5plugin.Blosc()}.items():
    with h5py.File(f"{name}.h5", "w") as file:
        file.create_dataset("A", data=2 * np.eye(200), **options)
END
    for filter in lzf blosc; do
        LD_DEBUG=files LD_DEBUG_OUTPUT=$filter.loaded tileinv invert $filter.h5 $filter.npy --quiet
        ! grep 'calling init: .*hdf5/' $filter.loaded.* || fail "the system's plugins were loaded"
        python -c "import tileinv, numpy as np
assert np.allclose(tileinv.inv('$filter.h5'), np.eye(200) / 2) and np.allclose(np.load('$filter.npy'), np.eye(200) / 2)"
    done
}

works_beside_other_packages() {
    local order
    for order in 'tileinv._core, numpy, h5py' 'h5py, numpy, tileinv._core'; do
        python - <<END
import $order
with h5py.File("a.h5") as file:
    (a,) = (dataset[()] for dataset in file.values())
    for operand in a, "a.h5", *file.values():
        assert numpy.allclose(tileinv.inv(operand, tile_width=128), numpy.linalg.inv(a))
END
    done
}

# Only a job on a GPU opens cuBLAS and cuSOLVER. A copy that is linked to them is searched for by the same rules.
finds_cuda() {
    local major binary name sonames folder
    major=$(sed -n 's/^Requires-Dist: nvidia-cublas[^=]*==\([0-9]*\).*/\1/p' "$site"/tileinv-*.dist-info/METADATA)
    if [ -z "$major" ]; then
        ! grep -q cusolverDn "${binaries[0]}" || fail "the extra 'cuda' is missing"
        return
    fi
    sonames=("libcublas.so.$major" "libcusolver.so.$((major - 1))")
    for name in "${sonames[@]}"; do
        folder=cu$major
        [ "$major" != 12 ] || folder=$(sed -E 's/lib|\.so.*//g' <<<"$name")
        [ -n "$extra" ] || install -D "$site"/tileinv/lib/libxxhash* "$site/nvidia/$folder/lib/$name"
    done
    for binary in "${binaries[@]}"; do
        patchelf --add-needed "${sonames[0]}" --add-needed "${sonames[1]}" "$binary"
        [ "$(ldd "$binary" | grep -Ec "libcu(blas|solver)\.so.* => $work/venv/.*/nvidia/")" = 2 ] ||
            fail "$binary does not find NVIDIA's wheels"
    done
    tileinv --version
    python -c 'import tileinv._core'
}

stands_alone
runs_the_main_job
reads_filters
works_beside_other_packages
finds_cuda
echo "The wheel works."
