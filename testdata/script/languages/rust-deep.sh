# Usage: rust-deep.sh OPT_LEVEL
rustc -g --edition 2021 -C opt-level="$1" --crate-name app -o app "$(dirname "$0")/rust-deep.rs"
./app | jq -S . >want.json
goprobe trace --json --depth 3 --max-items 200 -o hits.json ./app 'app::take all' -- ./app >/dev/null
jq -c '[.errors, .truncated]' hits.json | diff <(echo '[null,null]') -
jq -S '.args.all | .hashed_set |= sort' hits.json | diff want.json -
