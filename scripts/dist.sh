#!/bin/bash
# Usage: dist.sh VERSION DIR ARCH...
# Builds an archive, a .deb and an .rpm for each architecture. Needs nfpm on PATH.
set -euo pipefail
export VERSION=$1 CGO_ENABLED=0
out=$(realpath -m "$2")
shift 2
top=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$out" "$work"/files/{man,completions}

go build -tags manpages -ldflags "-X main.version=$VERSION" -o "$work/generator" ./cmd/goprobe
"$work/generator" manpages "$work/files/man"
gzip -9n "$work"/files/man/*
for shell in bash zsh fish; do
	"$work/generator" completion $shell >"$work/files/completions/goprobe.$shell"
done
cp -r LICENSE README.md docs "$work/files"

for arch; do
	name=goprobe_${VERSION}_linux_$arch
	cp -r "$work/files" "$work/$name"
	GOARCH=$arch go build -trimpath="${TRIMPATH:-true}" -ldflags "-s -w -X main.version=$VERSION" -o "$work/$name/goprobe" ./cmd/goprobe
	tar -czf "$out/$name.tar.gz" --owner=0 --group=0 --sort=name -C "$work" "$name"
	for format in deb rpm; do
		(cd "$work/$name" && ARCH=$arch nfpm package -f "$top/scripts/nfpm.yaml" -p $format -t "$out" >/dev/null)
	done
done
(cd "$out" && sha256sum goprobe[-_]* | tee SHA256SUMS)
