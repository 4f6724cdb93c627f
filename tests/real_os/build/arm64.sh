# shellcheck shell=bash
# Lets a chroot run arm64 programs. images.py runs each script as root, with mounts of its own.
set -euo pipefail

# QEMU's default processor is several times slower.
export QEMU_CPU=cortex-a72
formats=/proc/sys/fs/binfmt_misc
[[ -e $formats/register ]] || mount -t binfmt_misc none $formats
[[ -e $formats/qemu-aarch64 ]] || cat /usr/lib/binfmt.d/qemu-aarch64.conf >$formats/register

# inside ROOT WHEELS COMMAND... runs it with no network, and with the wheels at /mnt.
inside() {
    # shellcheck disable=SC2016
    unshare --mount --net sh -ec '
        mount -t proc proc "$1/proc"
        mount --bind "$2" "$1/mnt"
        root=$1
        shift 2
        exec env -i QEMU_CPU="$QEMU_CPU" PATH=/usr/sbin:/usr/bin LANG=C.UTF-8 chroot "$root" "$@"' - "$@"
}
