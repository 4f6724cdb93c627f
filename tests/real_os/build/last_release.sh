#!/usr/bin/env bash
# last_release.sh ROOT DEBIAN WHEELS installs the last release with its own installer.
# shellcheck source-path=SCRIPTDIR
source "${0%/*}/chroot.sh"
root=$1 wheels=$3

cp -a "$2" "$root"
# The keyboard's library has no wheel, so it is compiled once.
inside "$root" "$wheels" sh -ec 'python3 -m venv /tmp/venv
    /tmp/venv/bin/pip wheel --quiet --no-index --find-links /mnt/source --wheel-dir /srv evdev
    rm -r /tmp/venv'
cp "$root"/srv/evdev-*.whl "$wheels"
inside "$root" "$wheels" bash /mnt/systemd/install.sh --extras keyboard,osdp
