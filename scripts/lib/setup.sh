# shellcheck shell=bash
# Shared by the scripts, which run from the project's root.

PYTHON=${PYTHON:-/usr/bin/python3} # the one that Debian's packages serve
export PYTHON PATH=$PATH:/usr/sbin

say() {
    printf '\n== %s\n' "$*"
}

fail() {
    echo "$0: $*" >&2
    exit 1
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        fail "run this as root, then try again: $*"
    fi
}

# Prints the packages that the named lists in scripts/packages/ ask for. LIST.RELEASE adds to LIST on that release.
wanted_packages() {
    local list package command release
    release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    for list; do
        cat "scripts/packages/$list"
        [[ ! -f scripts/packages/$list.$release ]] || cat "scripts/packages/$list.$release"
    done | while read -r package command; do
        [[ -z $package || $package == \#* ]] || command -v "$command" >/dev/null || echo "$package"
    done | sort -u
}

install_packages() {
    local package wanted missing=()
    mapfile -t wanted < <(wanted_packages "$@")
    if ! command -v apt-get >/dev/null; then
        say "This system has no apt. Going on, in the hope that it has its own forms of these Debian packages:"
        echo "${wanted[*]}"
        return
    fi
    for package in "${wanted[@]}"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    say "Installing ${missing[*]}"
    [[ ${apt_is_updated-} ]] || as_root apt-get update -q
    apt_is_updated=yes
    as_root scripts/lib/install-unstarted "${missing[@]}"
}

# Installs what DIRECTORY/package.json asks for, unless that has been done since it changed.
install_node_modules() {
    local directory=$1 stamp=$1/node_modules/.package-lock.json
    [[ $stamp -nt $directory/package.json && $stamp -nt $directory/package-lock.json ]] && return
    [[ ! -L $directory/node_modules ]] || rm "$directory/node_modules" # npm would empty what the link leads to
    (cd "$directory" && npm ci --no-audit --no-fund --ignore-scripts)
}

# build DIRECTORY [MESON OPTION]...    Only weir itself: `meson test` builds the unit tests. Callers take turns.
build() (
    directory=$1
    mkdir -p "$directory" && exec 9<"$directory" && flock 9 || return
    [[ -f $directory/build.ninja ]] || meson setup "$@" >/dev/null || { cat "$directory/meson-logs/meson-log.txt" && false; } || return
    ninja -C "$directory" --quiet weir
)
