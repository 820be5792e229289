#!/bin/bash
# Usage: guest-image.sh ARCH SERIES DIR
# Makes DIR/vmlinuz and DIR/root.cpio from Debian's packages, for a QEMU guest.
# Nothing is installed, and apt works on lists of its own, so it needs no root.
set -euo pipefail
arch=$1 series=$2 out=$(realpath -m "$3")
userland=(bash busybox-static coreutils dash grep jq libstdc++6 mawk mount sed util-linux)
# Some kernels have some of these built in.
modules=(overlay virtio virtio_console virtio_pci virtio_pci_legacy_dev virtio_pci_modern_dev virtio_ring)

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir -p lists/partial cache/archives/partial kernel root "$out"
touch status
apt=(-qq -o "APT::Architecture=$arch" -o "APT::Architectures=$arch" -o "APT::Sandbox::User=$(id -un)"
	-o "Dir::State::Lists=$work/lists" -o "Dir::State::status=$work/status" -o "Dir::Cache=$work/cache"
	-o Acquire::Languages=none -o Acquire::Retries=3 -o Debug::NoLocking=true)
# The machine's hooks would clean the machine's own cache.
apt-config dump | grep -Ev '(Pre|Post)-Invoke' >apt.conf
echo 'Dir::Etc::Parts "/dev/null";' >>apt.conf
export APT_CONFIG=$work/apt.conf
apt-get "${apt[@]}" update

image=$(apt-cache "${apt[@]}" pkgnames "linux-image-$series." | grep -- "-cloud-$arch-unsigned$" | sort -V | tail -1) ||
	{ echo "$0: apt has no Linux $series for $arch; it needs Debian 12's main and security suites" >&2; exit 1; }
release=${image#linux-image-}
release=${release%-unsigned}
apt-get "${apt[@]}" download "$image"
dpkg-deb --fsys-tarfile linux-image-*.deb | tar -x -C kernel

apt-get "${apt[@]}" install --download-only --no-install-recommends -y "${userland[@]}"
for deb in cache/archives/*.deb; do
	dpkg-deb -x "$deb" root
done
rm -rf root/usr/share root/usr/lib/*/{gconv,perl*}
mkdir -p root/{dev,proc,sys,run,tmp,root} "root/lib/modules/$release"
chmod 1777 root/tmp
ln -s mawk root/usr/bin/awk
printf 'root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n' >root/etc/passwd
printf 'root:x:0:\nnogroup:x:65534:\n' >root/etc/group
for module in "${modules[@]}"; do
	find kernel -name "$module.ko*" -exec sh -c 'xz -dcf "$0" >"$1"' {} "root/lib/modules/$release/$module.ko" \;
done

cp kernel/boot/vmlinuz-* "$out/vmlinuz"
(cd root && find . | cpio --quiet -o -H newc -R 0:0) >"$out/root.cpio.new"
mv "$out/root.cpio.new" "$out/root.cpio"
