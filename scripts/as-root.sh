#!/bin/bash
# Runs a test or benchmark binary as root, with the caller's toolchains. Root keeps
# its own build cache, so that it leaves no file of its own in the caller's.
set -euo pipefail
[ "$(id -u)" != 0 ] || exec "$@"
# goprobe would run the commands that it launches as SUDO_UID.
exec sudo -H env -u SUDO_UID -u SUDO_GID -u SUDO_USER \
	PATH="$PATH:/usr/sbin:/sbin" RUSTUP_HOME="${RUSTUP_HOME:-$HOME/.rustup}" \
	GOMODCACHE="$(go env GOMODCACHE)" GOPROXY="$(go env GOPROXY)" GOFLAGS=-buildvcs=false \
	GOPROBE_TEST_BINARY="${GOPROBE_TEST_BINARY:-}" GOPROBE_TEST_COMPILERS="${GOPROBE_TEST_COMPILERS:-}" "$@"
