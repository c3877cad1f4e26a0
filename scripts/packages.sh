# shellcheck shell=bash
# Sourced by the other scripts.

# Installs those of the named Debian packages that are missing.
install_packages() {
    local package missing=() as_root=()
    for package; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    echo "Installing ${missing[*]}"
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# Installs Python packages into the project's own environment, .deps/venv.
install_python_packages() {
    install_packages python3-venv
    [ -x .deps/venv/bin/pip ] || /usr/bin/python3 -m venv .deps/venv
    .deps/venv/bin/pip install --quiet "$@"
}
