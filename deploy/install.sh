# shellcheck shell=bash
# Sourced by the scripts beside it. Moves to the checkout, and installs what is missing.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
target=${CARGO_TARGET_DIR:-target}
tools=$PWD/.local/tools
PATH=$tools/python/bin:$PATH:/usr/sbin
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

# Installs a requirements file into a private virtual environment.
need_python() {
    need python3
    python3 -c 'import ensurepip' 2>/dev/null || need ensurepip:python3-venv
    [[ -x $tools/python/bin/pip ]] || python3 -m venv "$tools/python"
    "$tools/python/bin/pip" install -q --disable-pip-version-check -r "$1"
}

need_peers() {
    need node:nodejs npm
    need_python deploy/devkit/peers/requirements.txt
    npm install --silent --no-package-lock --no-audit --no-fund --prefix deploy/devkit/peers
}

# Clusters and `sync_interval` need NATS 2.10. Debian 12 has 2.9, and Debian 13's package runs on it.
need_recent_nats() {
    [[ $(nats-server --version) == *v2.9.* && ! -x $tools/nats/usr/sbin/nats-server ]] || return 0
    local apt=$tools/apt keyring=/usr/share/keyrings/debian-archive-keyring.gpg
    mkdir -p "$apt/lists/partial"
    echo "deb [signed-by=$keyring] http://deb.debian.org/debian trixie main" >"$apt/sources.list"
    local private=(-qq -o Dir::Etc::SourceList="$apt/sources.list" -o Dir::Etc::SourceParts=-
        -o Dir::State::Lists="$apt/lists" -o Dir::Cache="$apt" -o APT::Sandbox::User="$(id -un)")
    (cd "$apt" && apt-get "${private[@]}" update && apt-get "${private[@]}" download nats-server/trixie)
    dpkg-deb -x "$apt"/nats-server_*.deb "$tools/nats"
    rm -r "$apt"
}
