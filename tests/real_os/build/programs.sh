#!/usr/bin/env bash
# programs.sh ROOT DEBIAN ROLE CHECKOUT FILES... lets the real installer fetch its packages, which is too slow to emulate.
# shellcheck source-path=SCRIPTDIR disable=SC2016
source "${0%/*}/chroot.sh"
root=$1 role=$3 checkout=$4

cp -a "$2" "$root"
mkdir -p "$root/home/owner/door-gateway"
tar --create --exclude __pycache__ --directory "$checkout" README.md "${@:5}" |
    tar --extract --directory "$root/home/owner/door-gateway"
echo 'owner ALL=(ALL) NOPASSWD: ALL' >"$root/etc/sudoers.d/owner"
printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$root/usr/sbin/policy-rc.d"

script='useradd --home-dir /home/owner owner && chown -R owner: /home/owner && cd /home/owner/door-gateway
    if [ "$0" = store ]; then exec bash systemd/install.sh; fi
    bash systemd/install-cloud.sh --domain localhost >/dev/null
    cp -al /opt/door-fleet /opt/kept
    bash systemd/install-cloud.sh --uninstall --purge
    mv /opt/kept /opt/door-fleet
    rm /root/door-recovery.jwk'
unshare --mount --pid --fork bash -ec '
    mount -t proc proc "$1/proc"
    for file in /etc/resolv.conf /etc/ssl/certs/ca-certificates.crt; do mount --bind -o ro $file "$1$file"; done
    exec env -i QEMU_CPU="$QEMU_CPU" PATH=/usr/sbin:/usr/bin LANG=C.UTF-8 DEBIAN_FRONTEND=noninteractive \
        ${PIP_INDEX_URL:+"PIP_INDEX_URL=$PIP_INDEX_URL"} ${PIP_CERT:+PIP_CERT=$file} chroot "$1" sh -ec "$2" "$3"
    ' - "$root" "$script" "$role"
rm "$root/usr/sbin/policy-rc.d"
