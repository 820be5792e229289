# Usage: same.sh BINARY FUNCTION COMMAND...
# The command prints "FUNCTION N" for each int that FUNCTION returns. Under a
# return probe it must print the same, and the hits must be those numbers.
binary=$1 function=$2
shift 2
"$@" >want.txt
goprobe trace --json -o hits.json "$binary" "$function%return n=\$retval:s32" -- "$@" >got.txt 2>notes.txt
cat notes.txt >&2
diff want.txt got.txt
grep -q "^$function " want.txt
diff <(sed -n "s/^$function //p" want.txt) <(jq .args.n hits.json)
grep -q ' 0 lost$' notes.txt
cat got.txt
