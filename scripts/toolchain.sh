#!/bin/bash
# Usage: toolchain.sh go1.NN | clang-NN | clang++-NN | rustc-1.NN | rustc-1.NN-arm64 | go | gcc | g++ | clang | clang++ | rustc
# Prints the path of a compiler, and installs it on first use. A name with no version means the machine's own.
# clang comes from Debian. The others go into $GOPROBE_TOOLCHAINS, or else goprobe-toolchains in the user's cache folder.
set -euo pipefail
name=${1:-}
cache=${GOPROBE_TOOLCHAINS:-${XDG_CACHE_HOME:-$HOME/.cache}/goprobe-toolchains}
root=$cache/$name

fail() {
	echo "$0: $*" >&2
	exit 1
}

# provide PATH COMMAND...: prints PATH, after running COMMAND if it is missing. Tests ask side by side, hence the lock.
provide() {
	mkdir -p "$cache"
	exec 9>"$cache/${name%%[-+0-9]*}.lock"
	flock 9
	if [ ! -x "$1" ] || [ -e "$root.partial" ]; then
		echo "installing $name" >&2
		touch "$root.partial"
		rm -rf "$root"
		"${@:2}" >&2
		rm "$root.partial"
	fi
	echo "$1"
}

from_conda() {
	command -v micromamba >/dev/null || fail "$name comes from conda-forge, which needs micromamba on PATH"
	local log
	log=$(micromamba create -y -p "$root" -c conda-forge "$@" 2>&1) || fail "cannot install $name: $log"
}

from_go() {
	local goroot
	goroot=$(cd / && GOTOOLCHAIN=$1 go env GOROOT)
	mkdir -p "$root/bin"
	ln -s "$goroot/bin/go" "$root/bin/go"
}

# The go command downloads releases from 1.21 on, but only by their full number.
declare -A patch=([go1.21]=13 [go1.22]=12 [go1.23]=12 [go1.24]=13 [go1.25]=8)

case $name in
go | gcc | g++ | clang | clang++ | rustc)
	command -v "$name" || fail "no $name on PATH; scripts/install-packages.sh test installs it"
	;;
go1.[0-9][0-9])
	if [[ $(GOTOOLCHAIN=local go env GOVERSION) == "$name".* ]]; then
		command -v go
	elif [ -n "${patch[$name]:-}" ]; then
		provide "$root/bin/go" from_go "$name.${patch[$name]}"
	else
		provide "$root/bin/go" from_conda "go-nocgo=${name#go}"
	fi
	;;
clang-[0-9][0-9] | clang++-[0-9][0-9])
	provide "/usr/bin/$name" "$(dirname "$0")/install-packages.sh" "clang-${name##*-}"
	;;
rustc-1.[0-9][0-9] | rustc-1.[0-9][0-9]-arm64)
	IFS=- read -r _ version arm64 <<<"$name"
	# It depends on conda's own C compiler, which is large. The machine's serves as the linker.
	provide "$root/bin/rustc" from_conda --no-deps "rust=$version" "rust-std-x86_64-unknown-linux-gnu=$version" \
		${arm64:+"rust-std-aarch64-unknown-linux-gnu=$version"}
	;;
*)
	fail "unknown compiler '$name'; the names are like go1.21, clang-19, clang++-19, rustc-1.75 and rustc"
	;;
esac
