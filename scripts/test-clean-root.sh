#!/usr/bin/env bash
# Follows the README and docs/install.md in a new, minimal root of this machine's Debian release, without CUDA or MPI,
# so that no missing package hides. It needs root.
# Given a wheel for that release's Python, it tries the wheel instead, as a user without root or a compiler.
# Usage: scripts/test-clean-root.sh [WHEEL]
set -euo pipefail
wheel=${1:+$(realpath "$1")}
cd "$(dirname "$0")/.."
# shellcheck source=scripts/packages.sh
. scripts/packages.sh

install_packages debootstrap git
root=$(mktemp -d)
trap 'rm -rf --one-file-system "$root"' EXIT
chmod 755 "$root"

# shellcheck disable=SC2016 # apt expands these fields itself
read -r suite mirror < <(apt-get indextargets --format '$(CODENAME) $(REPO_URI)' 'Label: Debian') ||
    { echo "apt knows no Debian mirror. Run apt-get update, on Debian." >&2 && exit 1; }
debootstrap --variant=minbase ${wheel:+--include=python3-venv,ca-certificates} "$suite" "$root" "$mirror"

# The root reaches its mirrors as this machine does.
apt-config dump | grep -E '^Acquire::(https?::Proxy|Check-)' >"$root/etc/apt/apt.conf.d/99host" || true
cp -rL --parents /etc/hosts /usr/local/share/ca-certificates "$root"
mkdir "$root/tileinv"
git ls-files -z | xargs -0 cp --parents -t "$root/tileinv"

cat >"$root/steps" <<'END'
mount -t proc proc /proc
mount -t sysfs -o ro sysfs /sys
cd /tileinv
END
if [ -n "$wheel" ]; then
    install -m 644 "$wheel" "$root/tileinv"
    cat >>"$root/steps" <<'END'
update-ca-certificates
useradd --create-home user
runuser -u user -- env PIP_CERT=/etc/ssl/certs/ca-certificates.crt scripts/test-wheel.sh ./*.whl
END
else
    cat >>"$root/steps" <<'END'
scripts/setup.sh
build/bin/tileinv generate a.h5 --size 5000
build/bin/tileinv invert a.h5 x.h5 --gpu-memory 16G
cmake --install build --prefix ~/tileinv
~/tileinv/bin/tileinv verify a.h5 x.h5
cpack --config build/CPackConfig.cmake -B build
apt-get install -y ./build/tileinv_*.deb
tileinv invert a.h5 x.h5 --overwrite
scripts/test.sh
END
fi
# The mounts and processes end with the namespaces.
unshare --mount --pid --kill-child chroot "$root" env -i HOME=/root PATH=/usr/sbin:/usr/bin:/sbin:/bin \
    CMAKE_BUILD_PARALLEL_LEVEL="${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" bash -eux /steps
echo "It all works on a clean Debian $suite."
