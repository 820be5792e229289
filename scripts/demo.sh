#!/bin/bash
# Defines a probe on a sample with no debug info, lists it, traces it and removes it.
set -euo pipefail
export PATH=$PWD/bin:$PATH
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
gcc -O2 -o "$work/app" examples/demo/app.c
cd "$work"

goprobe() { "$OLDPWD/scripts/as-root.sh" goprobe "$@"; }
show() {
	echo "\$ $1"
	eval "$1"
}
show 'goprobe add ./app main var=@counter'
trap 'show "goprobe del probe_app:main"; rm -rf "$work"' EXIT
show 'goprobe list'
show 'goprobe trace --json probe_app:main -- ./app | jq .args.var'
