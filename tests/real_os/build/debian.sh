#!/usr/bin/env bash
# debian.sh ROOT MIRROR makes a small Debian 13. It has fake-hwclock, as Raspberry Pi OS does.
# shellcheck source-path=SCRIPTDIR disable=SC2016
source "${0%/*}/arm64.sh"
root=$1

# The kernel is only unpacked, which saves making its large initrd.
mmdebstrap --mode=root --variant=apt --architectures=arm64 --skip=check/qemu \
    --include=systemd,systemd-sysv,udev,dbus,kmod,systemd-timesyncd,fake-hwclock,tzdata,busybox-static,socat \
    --include=passwd,python3-venv,python3-dev,gcc,libc6-dev \
    --customize-hook='chroot "$1" sh -c "cd /tmp && apt-get download \$(apt-cache depends linux-image-arm64 |
        sed -n \"s/.*Depends: //p\")"' \
    --customize-hook='dpkg-deb --fsys-tarfile "$1"/tmp/linux-image-*.deb | tar -x --keep-directory-symlink -C "$1"' \
    trixie "$root" "$2"
depmod --basedir "$root" "$(ls "$root/usr/lib/modules")"
