#!/usr/bin/env bash
# Installs, upgrades and removes door-gateway on Raspberry Pi OS or Debian.
set -euo pipefail
shopt -s nullglob
umask 022

usage() {
    cat <<'END'
Usage: sudo install.sh [OPTION]...
Installs door-gateway, or upgrades it and
keeps its config, keys and journal.

--wheels DIR    Install with no network.
--extras LIST   Add keyboard, which stays
                until --extras none; or
                osdp, for the simulator.
--compile       On a 32-bit system, compile
                what has no wheel.
--rollback      Go back one version.
--backup FILE   Save config, keys, lockdown
                and remote settings.
--restore FROM  Put those on a new Pi, from
                a backup or a mounted card.
--uninstall     Remove it, but keep its data.
  --purge       Delete the data too.
--root DIR      Work under DIR, and leave
                this machine's users, units
                and packages alone.

Without sudo, on a machine with a network:
--make-wheels DIR     A folder for --wheels.
  --arch aarch64      For another machine,
  --python-version V  with this Python.
  --extras LIST       Fail without these.

PYTHON names the interpreter (python3).
END
}

readonly NAME=door-gateway
readonly UNITS=(door-gateway.service door-sim.service) JOIN_UNIT=door-gateway-join.service RULE=70-door-gateway.rules
readonly READER_EXTRAS=(keyboard osdp)

action=install root='' wheels='' target='' purge='' arch='' python_version=''
asked_extras='' extras=() compile=''
python=${PYTHON:-python3}
scratch='' unfinished=''

# /opt/door-gateway/install.sh is a link to this file.
here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
source_dir=$(dirname "$here")
# shellcheck source-path=SCRIPTDIR
{
    source "$here/installer/shared.sh"
    source "$here/installer/system.sh"
    source "$here/installer/packages.sh"
    source "$here/installer/checks.sh"
    source "$here/installer/releases.sh"
    source "$here/installer/backup.sh"
}

choose() {
    [[ $action == install ]] || die "--$action and $1 do not go together."
    action=${1#--}
}

read_options() {
    local extra
    while (($#)); do
        case $1 in
            --*=*) set -- "${1%%=*}" "${1#*=}" "${@:2}"; continue ;;
            --root | --wheels | --extras | --arch | --python-version | --backup | --restore | --make-wheels)
                [[ ${2:-} && $2 != --* ]] || die "$1 needs a value; see --help." ;;
        esac
        case $1 in
            --root) root=$(realpath -m -- "$2"); shift ;;
            --wheels) wheels=$(realpath -m -- "$2"); shift ;;
            --arch) arch=$2; shift ;;
            --python-version) python_version=$2; shift ;;
            --backup | --restore | --make-wheels) choose "$1"; target=$2; shift ;;
            --rollback | --uninstall) choose "$1" ;;
            --extras) asked_extras+=${asked_extras:+,}${2// /}; shift ;;
            --compile) compile=yes ;;
            --purge) purge=yes ;;
            -h | --help) usage; exit ;;
            *) die "Unknown option $1; see --help." ;;
        esac
        shift
    done
    [[ -z $purge || $action == uninstall ]] || die "--purge goes with --uninstall."
    [[ -z $arch$python_version || $action == make-wheels ]] ||
        die "--arch and --python-version go with --make-wheels."
    [[ -z $wheels || $action == install ]] || die "--$action and --wheels do not go together."
    [[ -z $compile || $action == install ]] || die "--$action and --compile do not go together."
    [[ -z $asked_extras || $action == @(install|make-wheels) ]] || die "--$action and --extras do not go together."
    for extra in ${asked_extras//,/ }; do
        [[ $asked_extras == none || " ${READER_EXTRAS[*]} " == *" $extra "* ]] ||
            die "There is no extra \"$extra\". Choose from: ${READER_EXTRAS[*]}."
    done
    [[ $target == /* ]] || target=$PWD/$target
    root=${root%/}
    opt=$root/opt/$NAME etc=$root/etc/$NAME state=$root/var/lib/$NAME
    config=$etc/gateway.toml
}

read_config() { "$python" -I "$here/installer/read_config.py" "$@"; }

main() {
    read_options "$@"
    # A store may have been installed with PYTHON, because its python3 is too old.
    if [[ $action != @(install|make-wheels) && -x $opt/current/bin/python ]]; then
        python=$(realpath "$opt/current/bin/python")
    fi
    [[ $root || $action == make-wheels || $EUID == 0 ]] || die "Run this with sudo."
    scratch=$(mktemp -d)
    trap clean_up EXIT
    "do_${action//-/_}"
}

main "$@"
