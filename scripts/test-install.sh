#!/usr/bin/env bash
# Uses a finished build's tarball and .deb from outside the checkout. Then does the same with a moved `cmake --install`
# of the last commit, cloned by its URL, and builds and tries a wheel of that.
# Both are quick if the first build went through ccache, as in .ci/run.
# Usage: scripts/test-install.sh BUILD_DIR
set -euo pipefail

build=$(realpath "${1:?usage: $0 BUILD_DIR}")
checkout=$(realpath "$(dirname "$0")/..")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

fail() {
    echo "$0: $*" >&2
    exit 1
}

# Shows a command's output only if it fails.
quietly() {
    "$@" >"$work/log" 2>&1 || { cat "$work/log" >&2 && fail "failed: $*"; }
}

check_libraries() {
    local loaded
    loaded=$(ldd "$1")
    if grep -F -e "$checkout/" -e "$build/" -e "not found" <<<"$loaded"; then
        fail "$1 does not stand on its own"
    fi
}

try_command() {
    local tileinv=$1/bin/tileinv
    quietly "$tileinv" generate a.h5 --size 300
    quietly "$tileinv" invert a.h5 x.h5 --tile-width 64
    quietly "$tileinv" verify a.h5 x.h5
}

try_cmake_package() {
    local prefix=$1
    mkdir project
    cp "$prefix/share/doc/tileinv/examples/invert.cpp" project
    cat >project/CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.22)
project(user LANGUAGES CXX)
find_package(tileinv REQUIRED)
add_executable(invert invert.cpp)
target_link_libraries(invert PRIVATE tileinv::tileinv)
END
    quietly cmake -S project -B project/build -G "$generator" -DCMAKE_PREFIX_PATH="$prefix"
    quietly cmake --build project/build
    check_libraries project/build/invert
    quietly project/build/invert
}

try_pkg_config() {
    local prefix=$1 libdir=$2 flags
    flags=$(PKG_CONFIG_PATH="$libdir/pkgconfig" pkg-config --cflags --libs tileinv)
    # pkg-config escapes spaces with backslashes, which xargs understands.
    quietly xargs "${CC:-cc}" "$prefix/share/doc/tileinv/examples/invert.c" -o invert -Wl,-rpath,"$libdir" <<<"$flags"
    check_libraries invert
    quietly ./invert
}

try_tree() (
    local prefix=$1 library file
    cd "$(mktemp -d -p "$work")"
    library=$(find "$prefix" -name libtileinv.so)
    [ -n "$library" ] || fail "$prefix has no libtileinv.so"
    check_libraries "$prefix/bin/tileinv"
    check_libraries "$library"
    # A search path into the checkout is a fault even while another is tried first.
    while IFS= read -r -d '' file; do
        if readelf -d "$file" | grep -F -e "$checkout/" -e "$build/"; then
            fail "$file searches the checkout"
        fi
    done < <(find "$prefix" -type f \( -name '*.so.*' -o -name tileinv \) -print0)
    try_command "$prefix"
    try_cmake_package "$prefix"
    try_pkg_config "$prefix" "$(dirname "$library")"
)

# Builds with the options and the StarPU of the first build, and leaves only the installed tree and a wheel.
install_from_git() {
    local prefix=$1 clone=$work/clone options
    quietly git clone "file://$checkout" "$clone"
    if [ -d "$checkout/.deps/starpu" ]; then
        mkdir "$clone/.deps"
        cp -a "$checkout/.deps/starpu" "$clone/.deps"
        sed -i "s|$checkout/|$clone/|g" "$clone"/.deps/starpu/lib/pkgconfig/*.pc
    fi
    mapfile -t options < <(grep -E '^(TILEINV_(CUDA|MPI|WERROR)|CMAKE_([A-Z]+_COMPILER_LAUNCHER|CUDA_ARCHITECTURES)):' \
        "$build/CMakeCache.txt")
    quietly cmake -S "$clone" -B "$clone/build" -G "$generator" "${options[@]/#/-D}" -DTILEINV_{TESTS,PYTHON}=OFF
    CCACHE_BASEDIR=$clone quietly cmake --build "$clone/build"
    quietly cmake --install "$clone/build" --prefix "$prefix"
    CCACHE_BASEDIR=$clone PYTHON=/usr/bin/python3 CMAKE_ARGS="${options[*]/#/-D}" \
        quietly "$clone/scripts/build-wheel.sh" "$work/wheel"
    rm -rf "$clone"
}

generator=$(sed -n 's/^CMAKE_GENERATOR:INTERNAL=//p' "$build/CMakeCache.txt")
quietly cpack --config "$build/CPackConfig.cmake" -G "TGZ;DEB" -B "$work/packages"

mkdir "from tarball"
tar -xf packages/*.tar.gz -C "from tarball" --strip-components=1
try_tree "$work/from tarball"
echo "The tarball works."

dpkg -x packages/*.deb "from deb"
depends=$(dpkg -f packages/*.deb Depends)
[[ $depends == *libc6* ]] || fail "the .deb does not list its dependencies"
try_tree "$work/from deb/usr"
echo "The .deb works. It depends on $depends"

install_from_git "$work/installed"
mv installed "from git"
try_tree "$work/from git"
echo "An install from a git URL works after it is moved."
PYTHON=/usr/bin/python3 "$checkout/scripts/test-wheel.sh" wheel/*.whl
