# shellcheck shell=bash
# Users, packages and systemd. Under --root, nothing here touches this machine.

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

add_user() {
    [[ -z $root ]] || return 0
    local group groups=dialout,gpio
    # This group can read every keyboard, so only a store with such a reader gets it.
    if has_extra keyboard; then groups+=,input; fi
    for group in $NAME ${groups//,/ }; do groupadd --system --force "$group"; done
    id $NAME &>/dev/null ||
        useradd --system --gid $NAME --home-dir "$state" --no-create-home --shell /usr/sbin/nologin $NAME
    usermod --append --groups "$groups" $NAME
}

# For when no unit will do it any more.
unmute_keypads() {
    [[ $root || ! -e $config ]] || "$python" -IS "$here/installer/keypads.py" unmute "$config" || true
}

reload_system() {
    service daemon-reload
    if [[ -z $root && -S /run/udev/control ]]; then
        udevadm control --reload
        udevadm trigger --subsystem-match=tty --subsystem-match=gpio --subsystem-match=input
    fi
}

# Fails where the installer may not add packages: under --root, with no network, or without sudo.
add_packages() {
    [[ $action == install && -z $root$wheels ]] || return
    apt-get update && apt-get install --yes --no-install-recommends "$@"
}
