#!/bin/bash
# Usage: install-tool.sh golangci-lint|nfpm DIR
# Puts the pinned version of a development tool in DIR.
set -euo pipefail
dir=$(realpath -m "$2")
mkdir -p "$dir"
case $1 in
golangci-lint)
	version=2.12.2
	# Compiling it takes minutes, so conda-forge's build comes first.
	if command -v micromamba >/dev/null && micromamba create -qy -p "$dir/conda" -c conda-forge "golangci-lint=$version"; then
		ln -sf conda/bin/golangci-lint "$dir/"
	else
		GOBIN=$dir go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$version"
	fi
	;;
nfpm)
	GOBIN=$dir go install github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0
	;;
*)
	echo "$0: unknown tool $1" >&2
	exit 2
	;;
esac
