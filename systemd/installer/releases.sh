# shellcheck shell=bash
# Installing, going back and removing.

activate() {
    local from=$opt/$1/systemd
    # A power cut must not leave `current` on files that never reached the card.
    sync --file-system "$opt"
    point current "$1"
    install -D -m 644 -t "$root/etc/systemd/system" "${UNITS[@]/#/$from/}"
    # An earlier release has none, and this one does nothing without a code.
    [[ ! -e $from/$JOIN_UNIT ]] || install -m 644 -t "$root/etc/systemd/system" "$from/$JOIN_UNIT"
    install -D -m 644 -t "$root/etc/udev/rules.d" "$from/$RULE"
    mkdir -p "$root/usr/local/bin"
    ln -sfn "$opt/current/bin/$NAME" "$root/usr/local/bin/$NAME"
    ln -sfn "$opt/current/bin/door-sim" "$root/usr/local/bin/door-sim"
    ln -sfn current/systemd/install.sh "$opt/install.sh"
    reload_system
    [[ -e $from/installer/keypads.py ]] || unmute_keypads
}

switch_to() {
    local old running=''
    old=$(readlink "$opt/current" || true)
    if service_running; then running=yes; fi
    activate "$1"
    if [[ $running ]] && ! service restart $NAME; then
        [[ $old ]] || die "It did not start. See: journalctl -u $NAME"
        activate "$old"
        service restart $NAME || die "Neither version starts. See: journalctl -u $NAME"
        die "That version did not start, so the one before it is running again." "See: journalctl -u $NAME"
    fi
    if [[ $old ]]; then point previous "$old"; fi
}

do_install() {
    local fresh=yes ours=("$source_dir"/door_gateway-*.whl)
    if [[ -z $wheels && ! -f $source_dir/pyproject.toml && ${#ours[@]} -gt 0 ]]; then wheels=$source_dir; fi
    [[ -z $wheels || -d $wheels ]] || die "$wheels is not a folder. --make-wheels makes one."
    if [[ $wheels && -f $wheels/constraints.txt ]]; then pin_versions "$wheels"; else pin_versions "$source_dir"; fi
    need_python
    choose_package
    need_wheels_on_32_bits
    lock
    choose_extras
    [[ ! -e $opt/current ]] || fresh=''
    begin_release
    build_release "$unfinished"

    add_user
    mkdir -p "$etc" "$state"
    # Setgid, so that the service can read what an editor or cp puts there later.
    chmod 2750 "$etc"
    chmod 750 "$state"
    own root:$NAME "$etc"
    own $NAME:$NAME "$state"
    passes_check "$unfinished" ||
        die "" "The new version fails its check, so it was removed. What was installed before is unchanged."
    switch_to "releases/${unfinished##*/}"
    drop_old_releases
    if [[ $fresh ]]; then service enable --quiet $NAME; fi
    [[ -e $config ]] || service enable --quiet $JOIN_UNIT

    if [[ ! -e $config ]]; then
        say "" "Installed. Next:" "  sudo $NAME join CODE" "Or, with no cloud:" "  sudo $NAME init"
    elif service_running; then
        say "" "Upgraded and restarted."
    else
        say "" "Installed, with the config and data that were here. Next:" "  sudo systemctl start $NAME"
    fi
}

do_rollback() {
    [[ -e $opt/previous ]] || die "There is no previous version to go back to."
    lock
    has_needed_extras "$opt/previous" || die "" "Nothing was changed. Do that, then run --rollback again."
    passes_check "$opt/previous" ||
        die "" "The previous version cannot use this config or journal, so nothing was changed." \
            "If a key or a value is named above, that version does not know it." \
            "Remove it from $config, then run --rollback again."
    switch_to "$(readlink "$opt/previous")"
    say "Went back to the previous version."
}

do_uninstall() {
    local unit
    lock
    # Stopping runs `relock`, so it comes while the program is still there.
    for unit in "${UNITS[@]}" $JOIN_UNIT; do
        [[ -e $root/etc/systemd/system/$unit ]] || continue
        service stop "$unit"
        service disable --quiet "$unit"
        rm "$root/etc/systemd/system/$unit"
    done
    unmute_keypads
    rm -f "$root/etc/udev/rules.d/$RULE" "$root"/usr/local/bin/{"$NAME",door-sim}
    rm -rf "$opt"
    reload_system
    if [[ $purge ]]; then
        rm -rf "$etc" "$state" "$root/etc/systemd/system/$NAME.service.d"
        if [[ -z $root ]] && id $NAME &>/dev/null; then userdel $NAME; fi
        say "Removed, with its config, keys and journal."
    else
        say "Removed. Config, keys and journal are kept in" "  $etc" "  $state"
    fi
}
