#!/bin/bash
# Usage: install-packages.sh demo|test|kernels|bench|clang-NN
# Installs whichever Debian 12 packages a make target lacks, through sudo if need be.
set -euo pipefail
compilers=(gcc g++ libc6-dev binutils clang lld llvm dwz lib32gcc-12-dev lib32stdc++-12-dev libc6-dev-i386
	gcc-aarch64-linux-gnu g++-aarch64-linux-gnu libc6-dev-arm64-cross systemtap-sdt-dev xz-utils libc++-dev libc++abi-dev)
# A Rust from rustup serves as well as Debian's.
rustc --version >/dev/null 2>&1 || compilers+=(rustc-web)

case $1 in
demo) wanted=(gcc libc6-dev jq) ;;
test) wanted=("${compilers[@]}" elfutils gdb git jq libc6-dbg libcap2-bin linux-perf procps python3.11-dbg qemu-utils openssl postgresql-15 redis-tools rpm ruby sqlite3 strace sudo uftrace) ;;
kernels) wanted=("${compilers[@]}" cpio qemu-system-arm qemu-system-x86) ;;
bench) wanted=(bpftrace g++ gdb git gcc libc6-dev linux-perf python3.11-dbg) ;;
clang-[0-9][0-9]) wanted=("$1") ;;
*)
	echo "$0: unknown set $1" >&2
	exit 2
	;;
esac

missing=()
for package in "${wanted[@]}"; do
	[[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
done
[ ${#missing[@]} -gt 0 ] || exit 0

root=(env DEBIAN_FRONTEND=noninteractive)
[ "$(id -u)" = 0 ] || root=(sudo "${root[@]}")
apt=("${root[@]}" apt-get -qq -o Acquire::Retries=3)
# The tests run a server of their own, so the package must not create and start one.
if [[ " ${missing[*]} " == *" postgresql-15 "* ]]; then
	conf=/etc/postgresql-common/createcluster.d/goprobe.conf
	trap '"${root[@]}" rm -f "$conf"' EXIT
	"${root[@]}" mkdir -p "${conf%/*}"
	echo 'create_main_cluster = false' | "${root[@]}" tee "$conf" >/dev/null
fi
echo "installing ${missing[*]}" >&2
"${apt[@]}" update
"${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null
