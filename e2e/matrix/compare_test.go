package matrix

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"flag"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var causes = flag.Bool("causes", false, "log why each value that was not read was marked or refused")

// faults lists the variables that a compiler's debug information puts in a wrong place.
//
//go:embed testdata/faults.txt
var faults string

var firstName = regexp.MustCompile(`\w+`)

// A tally counts scalars at each place: those that the program printed, and those that goprobe gave right.
type tally [Return + 1]struct{ all, read int }

// compare fails the test for each value that is neither right nor marked, and for each hit that is missing.
func (r *run) compare(probes []Probe) tally {
	var total tally
	for i, p := range probes {
		event := eventName(i)
		hits := r.hits[event]
		if r.refused[event] == nil && len(hits) != Calls {
			r.t.Errorf("%s=%s: %d hits for %d calls", event, p.Point, len(hits), Calls)
			continue
		}
		for j, read := range p.Reads {
			name := valueName(j)
			what := fmt.Sprintf("%s=%s %s=%s", event, p.Point, name, read.Value)
			refusal := cmp.Or(r.refused[event], r.refused[event+name])
			for call := range Calls {
				truth := r.truth[read.Label][call]
				want := r.decode(truth)
				total[p.Place].all += scalars(want)
				if refusal != nil {
					r.because(what, refusal.Error())
					continue
				}
				c := comparison{hit: hits[call]}
				got := string(c.Args[name])
				if c.compare(name, r.decode(got), want); c.wrong != "" {
					report := r.t.Errorf
					if strings.Contains(faults, "\n"+r.build+" "+p.Point+" "+firstName.FindString(read.Value)+"\n") {
						report = r.t.Logf
					}
					report("%s: %s is wrong in call %d\n got %s\nwant %s", what, c.wrong, call+1, got, truth)
					break
				}
				total[p.Place].read += c.read
				r.because(what, c.cause)
			}
		}
	}
	return total
}

func (r *run) because(what, cause string) {
	if *causes && cause != "" {
		r.t.Logf("%s: not read: %s", what, cause)
	}
}

func (r *run) decode(text string) (value any) {
	d := json.NewDecoder(strings.NewReader(text))
	d.UseNumber()
	if err := d.Decode(&value); err != nil {
		r.t.Fatalf("%q: %v", text, err)
	}
	return value
}

func scalars(value any) (n int) {
	switch value := value.(type) {
	case map[string]any:
		for _, member := range value {
			n += scalars(member)
		}
	case []any:
		for _, item := range value {
			n += scalars(item)
		}
	default:
		return 1
	}
	return n
}

// A comparison is of one value in one hit.
type comparison struct {
	hit
	read int
	// wrong is the path of a part that differs, and cause the reason for one that is marked.
	wrong, cause string
}

func (c *comparison) compare(path string, got, want any) {
	if cause, marked := c.Errors[path]; marked && got == nil {
		c.cause = cause
		return
	}
	cut := slices.Contains(c.Truncated, path)
	switch want := want.(type) {
	case map[string]any:
		members, ok := got.(map[string]any)
		c.expect(path, ok && (cut || len(members) == len(want)))
		for key, member := range members {
			wanted, ok := want[key]
			c.expect(path, ok)
			c.compare(path+"."+key, member, wanted)
		}
	case []any:
		items, ok := got.([]any)
		c.expect(path, ok && (len(items) == len(want) || cut && len(items) < len(want)))
		for i := range min(len(items), len(want)) {
			c.compare(fmt.Sprintf("%s[%d]", path, i), items[i], want[i])
		}
	case json.Number:
		c.expect(path, sameNumber(got, want))
		c.read++
	default:
		c.expect(path, got == want || spells(got, want))
		c.read++
	}
}

func (c *comparison) expect(path string, right bool) {
	if !right {
		c.wrong = cmp.Or(c.wrong, path)
	}
}

// spells reports whether got is an array of char in registers, which is shown
// as a list of them, that holds the text want.
func spells(got, want any) bool {
	chars, isList := got.([]any)
	var text string
	for _, char := range chars {
		one := fmt.Sprint(char)
		if byHex, err := strconv.Unquote(`"` + one + `"`); err == nil {
			one = byHex
		}
		text += one
	}
	text, _, ends := strings.Cut(text, "\x00")
	return isList && ends && text == want
}

// sameNumber takes an address in hexadecimal, and a float in the fewest digits that identify it.
func sameNumber(got any, want json.Number) bool {
	text := fmt.Sprint(got)
	if _, isText := got.(string); isText && !strings.HasPrefix(text, "0x") {
		return false
	}
	a, ok := new(big.Rat).SetString(text)
	b, _ := new(big.Rat).SetString(want.String())
	if !ok || !strings.ContainsAny(want.String(), ".e") {
		return ok && a.Cmp(b) == 0
	}
	f, _ := b.Float64()
	return a.Cmp(b) == 0 || text == strconv.FormatFloat(f, 'f', -1, 32)
}

// shares has a line for each build, as check logs it.
//
//go:embed testdata/shares.txt
var shares string

const (
	// slack is how far a share may fall, in percentage points: the machine's own compilers differ a little.
	slack = 2
	// lowest is the floor of a program that has no line in shares.
	lowest = 15
)

// check fails if less is read than was recorded, as it would be if everything were marked.
func (total tally) check(t *testing.T, build string) {
	var all int
	var percent, floor [len(total)]int
	for place, n := range total {
		all, percent[place] = all+n.all, 100*n.read/max(n.all, 1)
	}
	t.Logf("share: %s %d %d %d %d", build, all, percent[Entry], percent[Line], percent[Return])
	if _, recorded, ok := strings.Cut("\n"+shares, "\n"+build+" "); ok && *seed == 0 {
		_, err := fmt.Sscan(recorded, new(int), &floor[Entry], &floor[Line], &floor[Return])
		must(t, err)
	}
	for place, where := range []string{"at entry", "at a line", "at return"} {
		if least := max(floor[place]-slack, lowest); percent[place] < least {
			t.Errorf("%d%% of the values %s were read, not %d%%; -causes says why", percent[place], where, least)
		}
	}
}

// checkWhole is for a program that keeps all its values in memory.
func (total tally) checkWhole(t *testing.T) {
	if n := total[Entry]; n.read != n.all || n.all == 0 {
		t.Errorf("%d of the %d values were read; -causes says why", n.read, n.all)
	}
}
