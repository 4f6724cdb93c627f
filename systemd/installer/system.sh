# shellcheck shell=bash
# A store's groups and devices. Under --root, nothing here touches this machine.

add_user() {
    [[ -z $root ]] || return 0
    local group groups=dialout,gpio
    # This group can read every keyboard, so only a store with such a reader gets it.
    if has_extra keyboard; then groups+=,input; fi
    for group in ${groups//,/ }; do groupadd --system --force "$group"; done
    add_service_user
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
