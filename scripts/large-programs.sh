#!/bin/bash
# Usage: large-programs.sh ceph|rclone DIR
# Unpacks a large program for the benchmarks into DIR, once. Nothing is installed.
set -euo pipefail
[ ! -e "$2" ] || exit 0
rm -rf "$2.partial"
mkdir -p "$2.partial"
cd "$2.partial"
case $1 in
ceph)
	apt-get -qq -o APT::Sandbox::User="$(id -un)" download ceph-osd ceph-osd-dbg
	for package in *.deb; do
		dpkg-deb -x "$package" .
	done
	rm ./*.deb
	;;
rclone) micromamba create -qy -p "$PWD/conda" -c conda-forge rclone ;;
*)
	echo "$0: unknown program $1" >&2
	exit 2
	;;
esac
mv "$2.partial" "$2"
