# shellcheck shell=bash
# Whether a release can take over this store. It may be any release, so only its command line is used.

passes_check() {
    as_service "$1/bin/$NAME" --version || return
    [[ ! -e $config ]] || as_service "$1/bin/$NAME" check --config "$config"
}

# The extras that the config uses, and that this release lacks.
missing_extras() {
    local needed=keyboard
    # Later releases speak OSDP by themselves.
    if [[ $(as_service "$1/bin/$NAME" --version) == *" 0.1.0" ]]; then needed+='|osdp'; fi
    read_config drivers "$config" | grep -xE "$needed" | grep -vxFf <(extras_of "$1") || true
}

has_needed_extras() {
    local extra
    for extra in $(missing_extras "$1"); do
        say "That version has no extra \"$extra\". Remove the readers with that driver from $config." >&2
        return 1
    done
}
