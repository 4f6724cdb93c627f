#!/usr/bin/env bash
# debian.sh ROOT MIRROR SUITE PACKAGES makes a small Debian. It has fake-hwclock, as Raspberry Pi OS does.
# shellcheck source-path=SCRIPTDIR disable=SC2016
source "${0%/*}/chroot.sh"
root=$1

# The kernel is only unpacked, which saves making its large initrd.
mmdebstrap --mode=root --variant=apt --architectures="$GUEST_ARCH" --skip=check/qemu \
    --include=systemd,systemd-sysv,udev,dbus,kmod,systemd-timesyncd,fake-hwclock,tzdata,busybox-static,socat \
    --include="passwd,$4" \
    --customize-hook='chroot "$1" sh -c "cd /tmp && apt-get download \$(apt-cache depends linux-image-'"$GUEST_ARCH"' |
        sed -n \"s/.*Depends: //p\")"' \
    --customize-hook='dpkg-deb --fsys-tarfile "$1"/tmp/linux-image-*.deb | tar -x --keep-directory-symlink -C "$1"' \
    "$3" "$root" "$2"
rm -rf "$root"/usr/lib/modules/*/kernel/{sound,drivers/{gpu,infiniband,media,scsi,staging,net/{ethernet,wireless}}}
depmod --basedir "$root" "$(ls "$root/usr/lib/modules")"
