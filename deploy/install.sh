# shellcheck shell=bash
# Sourced by the scripts beside it. Moves to the checkout, and installs what is missing.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
target=${CARGO_TARGET_DIR:-target}
tools=$PWD/.local/tools
PATH=$tools/python/bin:$PATH:/usr/sbin:$tools/conda/bin
export target PATH

has() {
    command -v "$1" >/dev/null || compgen -G "/usr/lib/postgresql/*/bin/$1" >/dev/null
}

# Each argument is PROGRAM:PACKAGE, or one name for both.
need() {
    local wanted answer missing=() sudo=()
    for wanted; do
        has "${wanted%:*}" || missing+=("${wanted#*:}")
    done
    ((${#missing[@]})) || return 0

    if ! has apt-get; then
        echo "Missing: ${missing[*]}. Install them and run this again. With Homebrew:" >&2
        echo "  brew install ${missing[*]}" >&2
        exit 1
    fi
    ((EUID == 0)) || sudo=(sudo)
    local install=(${sudo[@]+"${sudo[@]}"} apt-get install -y --no-install-recommends "${missing[@]}")
    if [[ -t 0 ]]; then
        read -rp "Missing: ${missing[*]}. Run '${install[*]}'? apt may start their system services. [y/N] " answer
        [[ $answer == [yY]* ]] || exit 1
    elif ((EUID != 0)) && ! sudo -n true 2>/dev/null; then
        echo "Missing: ${missing[*]}. Run this, then try again:" >&2
        echo "  ${install[*]}" >&2
        exit 1
    fi
    # One broken third-party source fails the update, and need not stop the install.
    ${sudo[@]+"${sudo[@]}"} apt-get update -qq || true
    DEBIAN_FRONTEND=noninteractive "${install[@]}" -qq >/dev/null
}

need_servers() {
    need initdb:postgresql nats-server cc:build-essential
}

# For programs that Debian lacks. Each argument is PROGRAM:PACKAGE, or one name for both.
need_conda() {
    local wanted verb=install missing=()
    for wanted; do
        has "${wanted%:*}" || missing+=("${wanted#*:}")
    done
    ((${#missing[@]})) || return 0
    if ! has micromamba; then
        echo "Missing: ${missing[*]}. Install them, or micromamba (https://mamba.readthedocs.io), and run this again." >&2
        exit 1
    fi
    [[ -d $tools/conda ]] || verb=create
    micromamba "$verb" -q -y -p "$tools/conda" -c conda-forge "${missing[@]}" >/dev/null
}

# Installs a requirements file into a private virtual environment.
need_python() {
    need python3
    python3 -c 'import ensurepip' 2>/dev/null || need ensurepip:python3-venv
    [[ -x $tools/python/bin/pip ]] || python3 -m venv "$tools/python"
    "$tools/python/bin/pip" install -q --disable-pip-version-check -r "$1"
}

# Installs the packages of the folder's package.json.
need_node() {
    need node:nodejs npm
    npm install --silent --no-package-lock --no-audit --no-fund --prefix "$1"
}

need_peers() {
    need_python deploy/devkit/peers/requirements.txt
    need_node deploy/devkit/peers
}

# Debian 12 has NATS 2.9, which cannot sync each message. The package of Debian 14 has 2.15, and runs on 12.
need_recent_nats() {
    local server
    for server in "$tools/nats/usr/sbin/nats-server" nats-server; do
        [[ $("$server" --version 2>/dev/null) =~ v2\.(1[5-9]|[2-9][0-9])\. ]] && return 0
    done
    unpack_from_debian_14 nats-server "$tools/nats"
}

# Debian 12's is too old for the Caddyfile.
need_recent_caddy() {
    [[ -x $tools/caddy/usr/bin/caddy ]] || unpack_from_debian_14 caddy "$tools/caddy"
}

# Takes a package and a folder. The system's own packages are left alone.
unpack_from_debian_14() {
    local apt=$tools/apt keyring=/usr/share/keyrings/debian-archive-keyring.gpg
    mkdir -p "$apt/lists/partial"
    echo "deb [signed-by=$keyring] http://deb.debian.org/debian forky main" >"$apt/sources.list"
    local private=(-qq -o Dir::Etc::SourceList="$apt/sources.list" -o Dir::Etc::SourceParts=-
        -o Dir::State::Lists="$apt/lists" -o Dir::Cache="$apt" -o APT::Sandbox::User="$(id -un)")
    (cd "$apt" && apt-get "${private[@]}" update && apt-get "${private[@]}" download "$1/forky")
    dpkg-deb -x "$apt/$1"_*.deb "$2"
    rm -r "$apt"
}
