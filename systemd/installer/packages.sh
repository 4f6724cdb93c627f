# shellcheck shell=bash
# Building a store's release, or a folder of wheels.

readonly COMPILER=(gcc libc6-dev python3-dev)
readonly NO_GPIOD="No gpiod wheel was found: every driver but gpio will work."

has_extra() { [[ " ${extras[*]} " == *" $1 "* ]]; }

extras_of() { cat "$1/extras" 2>/dev/null || true; }

# Those that were asked for, those that the config uses, and those that are installed now.
choose_extras() {
    local extra wanted
    wanted=$(read_config drivers "$config")
    [[ $asked_extras == none ]] || wanted+=" $(extras_of "$opt/current")"
    # Only the simulator needs osdp. An earlier release keeps its own copy, for --rollback.
    wanted="${wanted//osdp/} ${asked_extras//,/ }"
    for extra in "${READER_EXTRAS[@]}"; do
        if grep -qw "$extra" <<<"$wanted"; then extras+=("$extra"); fi
    done
}

# Sets `package`, and `pip_source`, which tells pip where the dependencies are.
choose_package() {
    package=$source_dir pip_source=()
    [[ $wheels ]] || return 0
    local ours=("$wheels"/door_gateway-*.whl)
    ((${#ours[@]} < 2)) || die "$wheels holds several versions of $NAME; keep one."
    package=${ours[0]:-$source_dir}
    pip_source=(--no-index --find-links "$wheels")
}

# Otherwise pip would compile for many minutes, and then fail with a compiler's message.
need_wheels_on_32_bits() {
    # Python is asked, because a 32-bit Raspberry Pi OS often has a 64-bit kernel.
    if [[ $compile ]] || "$python" -c 'import sys; sys.exit(sys.maxsize < 2**32)'; then return; fi
    say "This is a 32-bit system. Checking that every package has a wheel for it."
    "$python" -m venv "$scratch/venv"
    # With --quiet, pip would not name a pinned package that is missing.
    "$scratch/venv/bin/python" -m pip install --no-cache-dir --dry-run --only-binary :all: \
        "${pip_source[@]}" "$package" &>"$scratch/pip.log" ||
        die "$(sed -n '/^ERROR/,$ { /^To fix this/q; p; }' "$scratch/pip.log")" "" \
            "No wheel (ready-built package) was found for the package named above. Nothing was changed." \
            "If the network works, the cause is that this system is 32-bit. Do one of these:" \
            "- Put the 64-bit Raspberry Pi OS on the card (Pi 3, Zero 2 W or later). This is best." \
            "- Compile the package here, with a network. This is slow, and it is untested:" \
            "    sudo apt install ${COMPILER[*]} libffi-dev" \
            "    sudo bash systemd/install.sh --compile"
}

explain_missing_extra() {
    say "The extra \"$1\" has no wheel here. To get one, run this on a Pi that has a network," \
        "and the same system as the store:" \
        "  sudo apt install ${COMPILER[*]}" \
        "  bash systemd/install.sh --make-wheels offline --extras $1"
}

install_extra() {
    local extra=$1
    shift
    "$@" --only-binary :all: "${package}[$extra]" &>/dev/null && return
    [[ -z $wheels ]] || die "$(explain_missing_extra "$extra")" "Nothing was changed."
    say "The extra \"$extra\" has no wheel for this system, so it is compiled."
    # Where no package can be added, a compiler may be there already.
    add_packages "${COMPILER[@]}" || true
    "$@" "${package}[$extra]" ||
        die "" "The extra \"$extra\" could not be installed, and nothing was changed." \
            "It needs a network, and these packages: ${COMPILER[*]}"
}

build_release() {
    local extra pip=("$1/bin/python" -m pip install --quiet --no-cache-dir --prefer-binary "${pip_source[@]}")
    say "Installing. On a Pi this takes a few minutes."
    "$python" -m venv "$1"
    "${pip[@]}" "$package" || die "" "The packages could not be installed, and nothing was changed." \
        "Check the network and the clock, or that the wheels are for $(uname -m) and $("$python" -V)."
    "${pip[@]}" --only-binary :all: gpiod &>/dev/null || say "$NO_GPIOD"
    for extra in "${extras[@]}"; do install_extra "$extra" "${pip[@]}"; done
    say "${extras[@]}" >"$1/extras"
    cp -R --no-preserve=mode "$here" "$1/systemd"
    chmod 755 "$1/systemd/install.sh"
}

do_make_wheels() {
    local platform=() minor extra present=("$target"/*)
    [[ -f $source_dir/pyproject.toml ]] || die "Run the install.sh of a clone or a release."
    ((${#present[@]} == 0)) || die "$target is not empty; name a new folder."
    if [[ $arch ]]; then
        [[ $python_version ]] || die "Add --python-version: 3.11 for Debian 12 (bookworm), 3.13 for 13 (trixie)."
        platform=(--platform "manylinux2014_$arch")
        # Up to the C library of Debian 12.
        for minor in {17..36}; do platform+=(--platform "manylinux_2_${minor}_$arch"); done
    fi
    if [[ $python_version ]]; then platform+=(--python-version "$python_version"); fi
    need_python
    choose_extras
    pin_versions "$source_dir"
    "$python" -m venv "$scratch/venv"
    local pip=("$scratch/venv/bin/python" -m pip --quiet) folder=$scratch/wheels
    local download=("${pip[@]}" download --dest "$folder" --only-binary :all: ${platform[@]+"${platform[@]}"})
    "${pip[@]}" wheel --no-deps --wheel-dir "$scratch" "$source_dir"
    local ours=("$scratch"/door_gateway-*.whl)
    if ! "${download[@]}" "${ours[0]}"; then
        [[ $arch != @(armv*|i?86) ]] ||
            say "" "$arch is 32-bit, and some packages, such as cffi, may have no wheel for it." \
                "Put the 64-bit Raspberry Pi OS on the store's card, and use --arch aarch64." >&2
        die "" "Not every wheel could be fetched, so no folder was made."
    fi
    "${download[@]}" gpiod &>/dev/null || say "$NO_GPIOD"
    # Every extra that has a wheel goes in, so that one folder serves stores with different readers.
    for extra in "${READER_EXTRAS[@]}"; do
        if "${download[@]}" "${ours[0]}[$extra]" &>/dev/null; then continue; fi
        if ! has_extra "$extra"; then
            say "The extra \"$extra\" has no wheel, and is left out. If a store needs it, add --extras $extra."
        elif ((${#platform[@]})) ||
            ! "${pip[@]}" wheel --prefer-binary --find-links "$folder" --wheel-dir "$folder" "${ours[0]}[$extra]"; then
            die "$(explain_missing_extra "$extra")" "No folder was made."
        fi
    done
    cp -R "$here" "$source_dir/constraints.txt" "$folder/"
    mkdir -p "$target"
    cp -R "$folder"/* "$target/"
    say "Copy $target to the Pi, and there run:" \
        "  sudo bash ${target##*/}/systemd/install.sh${asked_extras:+ --extras $asked_extras}"
}
