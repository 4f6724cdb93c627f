#!/usr/bin/env bash
# today.sh ROOT LAST_RELEASE WHEELS upgrades to this checkout with its installer.
# shellcheck source-path=SCRIPTDIR
source "${0%/*}/chroot.sh"
root=$1 wheels=$3

cp -a "$2" "$root"
cp "$root"/srv/evdev-*.whl "$wheels"
inside "$root" "$wheels" bash /mnt/systemd/install.sh
