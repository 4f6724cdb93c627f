#!/usr/bin/env bash
# Installs, upgrades and removes the service, with mosquitto and Caddy, on Debian 12 or 13.
set -euo pipefail
shopt -s nullglob
umask 022

usage() {
    cat <<'END'
Usage: sudo install-cloud.sh [OPTION]...
Installs the service with its console, chat, broker and nightly backup.
Run again, it makes a backup, upgrades, and keeps every key and setting.

--domain NAME     The server's name or IP address. Needed the first time.
  --private-ca    Ask no public CA. This is so anyway for an address or a local name.
  --alert URL     An Apprise URL that gets the alerts.
  --database URL  A postgresql:// URL, in place of SQLite. It also goes with --restore.
--restore FILE    Put a backup on this server, which may be blank.
--uninstall       Remove it, but keep its data.
  --purge         Delete the data and the backups too.
--root DIR        Work under DIR, and leave this machine's users, units and packages alone.
END
}

readonly NAME=door-fleet PACKAGES=(python3-venv ca-certificates mosquitto caddy)
readonly UNITS=(door-fleet.service door-fleet-backup.service door-fleet-backup.timer) NEIGHBOURS=(mosquitto caddy)

action=install root='' wheels='' purge='' domain='' backup='' first_options=() database=()
python=${PYTHON:-python3}
scratch='' unfinished='' first_words=''

# /opt/door-fleet/install-cloud.sh is a link to this file.
here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
source_dir=$(dirname "$here")
# shellcheck source-path=SCRIPTDIR
source "$here/installer/shared.sh"

read_options() {
    while (($#)); do
        case $1 in
            --*=*) set -- "${1%%=*}" "${1#*=}" "${@:2}"; continue ;;
            --root | --domain | --alert | --database | --restore)
                [[ ${2:-} && $2 != --* ]] || die "$1 needs a value; see --help." ;;
        esac
        case $1 in
            --root) root=$(realpath -m -- "$2"); shift ;;
            --domain) domain=$2; shift ;;
            --private-ca) first_options+=("$1") ;;
            --alert) first_options+=("$1" "$2"); shift ;;
            --database) database=("$1" "$2"); shift ;;
            --restore) backup=$(realpath -m -- "$2"); shift ;;
            --uninstall) action=uninstall ;;
            --purge) purge=yes ;;
            -h | --help) usage; exit ;;
            *) die "Unknown option $1; see --help." ;;
        esac
        shift
    done
    [[ -z $purge || $action == uninstall ]] || die "--purge goes with --uninstall."
    [[ $action == install || -z $domain$backup${first_options[*]}${database[*]} ]] ||
        die "--uninstall takes only --purge."
    [[ -z $backup || -z $domain${first_options[*]} ]] || die "A backup has its own name and settings; see --help."
    [[ -z $backup || -f $backup ]] || die "$backup is not a file."
    [[ ${database[1]:-postgres://} == postgres?(ql)://* ]] || die "--database takes a postgresql:// URL."
    root=${root%/}
    opt=$root/opt/$NAME etc=$root/etc/$NAME state=$root/var/lib/$NAME backups=$root/var/backups/$NAME
    config=$etc/fleet.toml units=$root/etc/systemd/system caddy=$root/etc/caddy/$NAME
    logins=$root/var/lib/mosquitto/$NAME-logins.json
}

neighbours() { "$python" -I "$here/cloud/neighbours.py" "$1" "$root/"; }
fleet() { "$release/bin/door-gateway" fleet --config "$config" "$@"; }
fleet_as_service() { as_service "$release/bin/door-gateway" fleet --config "$config" "$@"; }

read_config() {
    local described
    described=$(neighbours describe)
    read -r url listen authority <<<"$described"
}

# The stores know the server by its name, so a second run changes no setting.
check_request() {
    if [[ ! -e $config ]]; then
        [[ $domain$backup ]] || die "Give the server's name, as in: --domain doors.example.com"
    elif [[ -z $backup ]]; then
        read_config
        local name=${domain#*://}
        name=${name%/}
        [[ -z $name || ${url//[][]/} == "https://${name,,}" ]] ||
            die "This server is $url, and its stores know it by that name. To begin again: --uninstall --purge"
        [[ -z ${first_options[*]}${database[*]} ]] || say "The settings in $config stay as they are."
    fi
}

refuse_a_busy_machine() {
    [[ -z $root && ! -e $units/caddy.service.d/$NAME.conf ]] || return 0
    local taken others=(/etc/mosquitto/conf.d/*.conf)
    ((${#others[@]} == 0)) || die "mosquitto has another job here (${others[0]}). Use a server of its own."
    [[ $(dpkg --verify caddy 2>/dev/null) != *Caddyfile* ]] ||
        die "Caddy has another job here (/etc/caddy/Caddyfile). Use a server of its own."
    taken=$(ss -Hltnp 2>/dev/null | grep -E ':(80|443|1883|8080|8090|9001) ' | grep -vE '"(caddy|mosquitto)"' || true)
    [[ -z $taken ]] || die "Another program has a port that is needed. Stop it, or use a server of its own:" "$taken"
}

need_packages() {
    [[ -z $root ]] || return 0
    local present
    present=$(dpkg-query --show --showformat '${Status}\n' "${PACKAGES[@]}" 2>/dev/null | grep -c 'ok installed' || true)
    ((present == ${#PACKAGES[@]})) || DEBIAN_FRONTEND=noninteractive add_packages "${PACKAGES[@]}" ||
        die "" "These packages could not be installed: ${PACKAGES[*]}" "Check the network, and run this again."
}

# Sets `release`. The installed one stays if it was made from the same files, or if this script is part of it.
choose_release() {
    local digest
    release=$(realpath -m "$opt/current")
    [[ ! $source_dir -ef $release ]] || return 0
    need_python
    pin_versions "$source_dir"
    digest=$(cd "$source_dir" && { "$python" -V; find gateway systemd pyproject.toml constraints.txt -type f \
        ! -name '*.pyc' -exec sha256sum {} + | LC_ALL=C sort; } | sha256sum)
    [[ $digest != "$(cat "$release/digest" 2>/dev/null)" ]] || return 0
    say "Installing. This takes a few minutes."
    begin_release
    release=$unfinished
    "$python" -m venv "$release"
    "$release/bin/python" -m pip install --quiet --no-cache-dir --prefer-binary "${source_dir}[assistant]" ||
        die "" "The packages could not be installed, and nothing was changed. Check the network and the clock."
    cp -R --no-preserve=mode "$here" "$release/systemd"
    chmod 755 "$release/systemd/install-cloud.sh"
    say "$digest" >"$release/digest"
    # So that a mistyped name does not cost another build.
    [[ -L $opt/current ]] || point current "releases/${release##*/}"
}

prepare_data() {
    local home=${root:-$(getent passwd "${SUDO_USER:-root}" | cut -d: -f6)}
    add_service_user
    mkdir -p "$etc" "$state" "$backups"
    chmod 700 "$etc" "$state" "$backups"
    own -R $NAME:$NAME "$etc" "$state" "$backups"
    if [[ $backup ]]; then
        fleet restore "$backup" "${database[@]}"
    elif [[ -e $config ]]; then
        fleet_as_service backup "$backups" || die "" "Without a backup, nothing was changed."
    else
        ((${#database[@]})) || database=(--database "$state/fleet.db")
        first_words=$(fleet init --domain "$domain" --recovery-key "$home/door-recovery.jwk" \
            "${database[@]}" "${first_options[@]}")
    fi
    own -R $NAME:$NAME "$etc" "$state"
    read_config
}

activate() {
    local each from=$1/systemd/cloud
    sync --file-system "$opt"
    point current "releases/${1##*/}"
    ln -sfn current/systemd/install-cloud.sh "$opt/install-cloud.sh"
    install -D -m 755 -t "$root/usr/local/bin" "$from/$NAME"
    install -D -m 644 -t "$units" "${UNITS[@]/#/$from/}"
    for each in "${NEIGHBOURS[@]}"; do install -D -m 644 "$from/$each.override" "$units/$each.service.d/$NAME.conf"; done
    mkdir -p "$caddy" "$root/etc/mosquitto/conf.d" "${logins%/*}"
    own root:caddy "$caddy"
    chmod 2750 "$caddy"
    "$python" -I "$from/neighbours.py" write "$root/"
    service daemon-reload
    service enable --quiet $NAME $NAME-backup.timer "${NEIGHBOURS[@]}"
}

neighbours_settings() {
    cat /dev/null "$caddy"/* "$root"/etc/mosquitto/conf.d/*.conf "$units"/*.service.d/$NAME.conf | sha256sum
}

has_systemd() { [[ -z $root && -d /run/systemd/system ]]; }

hears_the_broker() (
    exec 3<>"/dev/tcp/${listen%:*}/${listen##*:}"
    printf 'GET /healthz HTTP/1.0\r\n\r\n' >&3
    timeout 20 grep -q '"broker":true' <&3
) 2>/dev/null

start() {
    has_systemd || return 0
    local began=$SECONDS restarts
    service restart $NAME || return
    restarts=$(service show --property NRestarts --value $NAME)
    until hears_the_broker; do
        [[ $(service show --property NRestarts --value $NAME) == "$restarts" ]] && ((SECONDS - began < 900)) || return
        sleep 2
    done
}

wait_for_certificate() {
    local found began=$SECONDS
    say "Waiting for the certificate."
    until found=(/var/lib/caddy/.local/share/caddy/certificates/*/"${url#*://}"/*.crt) && ((${#found[@]})); do
        ((SECONDS - began < 60)) || return 0
        sleep 2
    done
}

do_install() {
    local old='' before fresh=yes
    if [[ -e $config && -z $backup ]]; then fresh=''; fi
    check_request
    refuse_a_busy_machine
    need_packages
    lock
    choose_release
    if [[ -L $opt/current ]]; then old=$(realpath "$opt/current"); fi
    before=$(neighbours_settings)
    prepare_data
    activate "$release"
    # Restarting these two disconnects every store, so it needs a cause.
    if [[ $fresh || $before != "$(neighbours_settings)" ]]; then
        service stop "${NEIGHBOURS[@]}"
    fi
    if [[ $fresh ]]; then rm -f "$logins"; fi
    service start "${NEIGHBOURS[@]}" $NAME-backup.timer || die "See why: journalctl -u mosquitto -u caddy"
    if ! start; then
        [[ $old && $old != "$release" && -z $fresh ]] || die "The service did not start. See: journalctl -u $NAME"
        activate "$old"
        start || die "Neither version starts. See: journalctl -u $NAME" \
            "If the new one changed the database, restore the newest file of $backups with: sudo $NAME restore FILE"
        die "That version did not start, so the one before it is running again. See: journalctl -u $NAME"
    fi
    if [[ $old && $old != "$release" ]]; then point previous "releases/${old##*/}"; fi
    drop_old_releases
    if has_systemd; then
        if [[ $fresh ]]; then service start $NAME-backup.service || true; fi
        if [[ $authority == public ]]; then wait_for_certificate; fi
        say ""
        fleet doctor || true
    fi
    say "" "The console is at $url/console/ and the chat at $url/chat/"
}

do_uninstall() {
    local each
    lock
    if [[ -e $units/caddy.service.d/$NAME.conf ]]; then
        for each in $NAME-backup.timer $NAME "${NEIGHBOURS[@]}"; do
            service stop "$each"
            service disable --quiet "$each"
        done
        rm -f "${UNITS[@]/#/$units/}" "$units"/{mosquitto,caddy}.service.d/$NAME.conf
    elif [[ -e $units/$NAME.service ]]; then
        die "install-cloud.sh did not install this service, so nothing was removed."
    fi
    rm -rf "$opt" "$root/usr/local/bin/$NAME" "$root/etc/mosquitto/conf.d/$NAME.conf" "$logins" \
        "$caddy"/{Caddyfile,ca.crt,ca.key}
    service daemon-reload
    if [[ $purge ]]; then
        rm -rf "$etc" "$state" "$backups" "$caddy" "$units/$NAME.service.d" "${logins%/*}/mosquitto.db" \
            "$root"/var/lib/caddy/.local/share/caddy/{pki/authorities,certificates}/doors-*
        if [[ -z $root ]] && id $NAME &>/dev/null; then userdel $NAME; fi
        say "Removed, with its settings, keys, SQLite database and backups. A PostgreSQL database is yours to drop."
    else
        say "Removed. Settings, keys, database and backups are kept in" "  $etc" "  $state" "  $backups"
    fi
    say "The packages mosquitto and caddy stay, turned off."
}

# The password is shown only once, so it is shown even if a later step fails.
finish() {
    clean_up
    if [[ $first_words ]]; then say "" "$first_words"; fi
}

read_options "$@"
[[ $root || $EUID == 0 ]] || die "Run this with sudo."
scratch=$(mktemp -d)
trap finish EXIT
"do_$action"
