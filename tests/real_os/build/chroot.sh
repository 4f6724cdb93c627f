# shellcheck shell=bash
# Running programs in a guest's folder. images.py runs each script as root, with mounts of its own.
set -euo pipefail

# QEMU's default processor is several times slower.
export QEMU_CPU=cortex-a72
if [[ $GUEST_ARCH != "$(dpkg --print-architecture)" ]]; then
    formats=/proc/sys/fs/binfmt_misc format=qemu-aarch64
    if [[ $GUEST_ARCH == amd64 ]]; then format=qemu-x86_64 QEMU_CPU=max; fi
    [[ -e $formats/register ]] || mount -t binfmt_misc none $formats
    [[ -e $formats/$format ]] || cat /usr/lib/binfmt.d/$format.conf >$formats/register
fi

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
