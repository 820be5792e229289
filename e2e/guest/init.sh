#!/bin/bash
# The guest's first process. tracefs, bpffs and cgroups are left unmounted, as on
# a machine with no init system.
export PATH=/tools:/usr/bin:/bin:/usr/sbin:/sbin:/busybox HOME=/root GOPROBE_TEST_VM=1 GOPROBE_TEST_BINARY=/tests/goprobe
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mkdir /dev/pts /dev/shm /busybox
mount -t devpts devpts /dev/pts
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
busybox --install -s /busybox
ip link set lo up
depmod
modprobe -qa virtio_pci virtio_console overlay
for _ in {1..300}; do
	compgen -G '/dev/vport*p1' >/dev/null || sleep 0.1
done
ln -s /dev/vport*p1 /dev/tools
stty -onlcr

echo "Linux $(uname -rm)"
bash -o pipefail /tests/run </dev/null 2>&1 | cat
echo "guest status: ${PIPESTATUS[0]}"
stty onlcr # Waits for the console to drain.
poweroff -f
