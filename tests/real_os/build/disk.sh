#!/usr/bin/env bash
# disk.sh FOLDER INSTALLED GUEST_FILES makes the disk, the kernel and a small initrd.
# shellcheck source-path=SCRIPTDIR
source "${0%/*}/chroot.sh"
out=$1 root=$1/root initrd=$1/initrd.d

mkdir -p "$initrd"/{bin,dev,modules,root}
cp -a "$2" "$root"
cp -R --no-preserve=mode "$3/etc" "$root"
echo "$GUEST_ARCH" >"$out/arch"
echo guest >"$root/etc/hostname"
echo 127.0.0.1 localhost guest >"$root/etc/hosts"
: >"$root/etc/resolv.conf"
rm "$root/etc/machine-id"
# Each boot is emulated, so whatever a store can do without is done now or left out.
inside "$root" "$3" sh -ec 'systemd-machine-id-setup
    systemctl enable test-shell.service test-ntp.service
    [ ! -e /usr/lib/systemd/systemd-update-done ] || /usr/lib/systemd/systemd-update-done'
for unit in getty.target timers.target kmod-static-nodes.service modprobe@{configfs,drm,efi_pstore,fuse}.service \
    {dev-hugepages,dev-mqueue,run-lock,sys-fs-fuse-connections,sys-kernel-{config,debug,tracing},tmp}.mount \
    systemd-{binfmt,journal-flush,logind,modules-load,pstore,random-seed,remount-fs,sysctl,user-sessions}.service \
    systemd-{tmpfiles-setup-dev,tmpfiles-setup-dev-early,udev-load-credentials}.service; do
    ln -sf /dev/null "$root/etc/systemd/system/$unit"
done
rm -f "$root"/usr/lib/systemd/system-generators/* "$root/etc/systemd/system/multi-user.target.wants/remote-fs.target"

cp "$root"/boot/vmlinuz-* "$out/kernel"
cp "$root/usr/bin/busybox" "$initrd/bin"
install "$3/init" "$initrd"
modprobe --dirname "$root" --set-version "$(ls "$root/usr/lib/modules")" --show-depends --all \
    virtio_pci virtio_console virtio_blk virtio_net crc32c_generic ext4 xhci_pci |
    awk '$1 == "insmod" && !seen[$2]++ { print NR + 100, $2 }' |
    while read -r order module; do xz --decompress --force --stdout "$module" >"$initrd/modules/$order.ko"; done
(cd "$initrd" && find . | cpio --quiet --create --format=newc) >"$out/initrd"

mke2fs -q -t ext4 -E lazy_itable_init=0 -d "$root" "$out/disk" 3G
rm -r --one-file-system "$root" "$initrd"
chmod -R a+rX "$out"
