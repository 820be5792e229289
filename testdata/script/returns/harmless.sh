# Usage: harmless.sh LEAST BINARY GLOB COMMAND...
# Runs the command untraced, and then with entry and return probes on the
# functions of GLOB that it calls, at least LEAST of them. Its output and status
# must not change.
least=$1 binary=$2 glob=$3
shift 3
run() { "$@" && echo "status 0" || echo "status $?"; }
count() { run goprobe stat --json -o rows.json --no-inlines --max-probes 20000 "$@" >got.txt 2>notes.txt; }
same() { diff want.txt got.txt && tail -n 1 notes.txt | grep ' 0 lost$' || { tail notes.txt >&2 && false; }; }

run "$@" >want.txt 2>errors.txt
count "$binary" "$glob" -- "$@"
same

# The busiest functions would only make the run long.
goprobe explain --no-inlines --max-probes 20000 "$binary" "$glob%return" 2>/dev/null |
	awk '/^[^ ]/ { sub(/__return$/, ""); event = $0 } /^  spec: / { print event "\t" substr($0, 9) }' | sort >specs.tsv
jq -r 'select(.count > 0 and .count < 1000) | .event' rows.json | sort | join -t $'\t' - specs.tsv | cut -f 2 >called.txt
awk -v all="$(wc -l <called.txt)" 'int(NR * 300 / all) > taken { taken = int(NR * 300 / all); print }' called.txt >returns.txt
echo "$(wc -l <returns.txt) functions"
[ "$(wc -l <returns.txt)" -ge "$least" ]

sed 's/%return$//' returns.txt | cat - returns.txt >both.txt
run goprobe trace -o hits.txt --no-inlines "$binary" --file both.txt -- "$@" >got.txt 2>notes.txt
same
[ "$(grep -o '[^ ]*__return' hits.txt | sort -u | wc -l)" -ge $((least * 9 / 10)) ]
