# shellcheck shell=bash
# What the store's and the server's installers share. Under --root, nothing here touches this machine.
# A release is a virtual environment that never changes. The links `current` and `previous` name the two that are kept.

say() { printf '%s\n' "$@"; }
die() { printf '%s\n' "$@" >&2; exit 1; }

lock() {
    mkdir -p "$opt"
    exec 9<"$opt"
    flock --nonblock 9 || die "Another ${0##*/} is running; wait for it."
}

clean_up() {
    if [[ $unfinished && ! $unfinished -ef $opt/current ]]; then rm -rf "$unfinished"; fi
    rm -rf "$scratch"
}

service() {
    if [[ $root ]]; then
        "${SCRATCH_SYSTEMCTL:-true}" "$@"
    elif [[ -d /run/systemd/system || $1 == enable || $1 == disable ]]; then
        systemctl "$@"
    fi
}

service_running() {
    [[ ${SCRATCH_SYSTEMCTL:-} || (-z $root && -d /run/systemd/system) ]] || return
    # One that keeps failing counts: it is meant to be running.
    [[ $(service show --property ActiveState --value $NAME) == activ* ]]
}

as_service() { if [[ $root ]]; then "$@"; else (cd / && runuser -u $NAME -- "$@"); fi; }
own() { [[ $root ]] || chown "$@"; }

# Fails where the installer may not add packages: under --root, with no network, or without sudo.
add_packages() {
    [[ $action == install && -z $root$wheels ]] || return
    apt-get update && apt-get install --yes --no-install-recommends "$@"
}

need_python() {
    if [[ $python == python3 ]] && ! command -v python3 >/dev/null; then add_packages python3-venv || true; fi
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null ||
        die "Python 3.11 or later is needed: use Debian 12 or a Raspberry Pi OS from 2023 on, or set PYTHON."
    "$python" -c 'import ensurepip' 2>/dev/null && return
    add_packages python3-venv || die "Install the package python3-venv first."
}

pin_versions() {
    [[ -f $1/constraints.txt ]] || die "$1 has no constraints.txt. Run the ${0##*/} of a clone or a release."
    # By the environment, so that the build tools are pinned too. pip would split a path with spaces.
    cp "$1/constraints.txt" "$scratch/"
    export PIP_CONSTRAINT=$scratch/constraints.txt PIP_BUILD_CONSTRAINT=$scratch/constraints.txt
    export PIP_DISABLE_PIP_VERSION_CHECK=1
}

point() {
    ln -sfn "$2" "$opt/.link"
    mv -T "$opt/.link" "$opt/$1"
}

drop_old_releases() {
    local release
    for release in "$opt"/releases/*; do
        [[ $release -ef $opt/current || $release -ef $opt/previous ]] || rm -rf "$release"
    done
}

begin_release() {
    mkdir -p "$opt/releases"
    unfinished=$(mktemp -d "$opt/releases/$(date -u +%Y%m%d-%H%M%S)-XXX")
    chmod 755 "$unfinished"
}

add_service_user() {
    [[ -z $root ]] || return 0
    groupadd --system --force $NAME
    id $NAME &>/dev/null ||
        useradd --system --gid $NAME --home-dir "$state" --no-create-home --shell /usr/sbin/nologin $NAME
}
