package oracle

import (
	"encoding/json"
	"fmt"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/goprobe/goprobe/internal/testenv"
)

// value is what gdb read. Nil is unreadable.
type value struct {
	Int   *big.Int
	Float *float64
	// Text is an enumerator, a truth value, a character or a string.
	Text   *string
	Fields map[string]*value
	Items  []*value
}

// tally counts scalars.
type tally struct {
	// equal were read by both; onlyGDB and onlyGoprobe by one.
	equal, onlyGDB, onlyGoprobe int
	// params counts the integer and pointer parameters that gdb read at an
	// entry, and missed lists those that goprobe did not.
	params        int
	missed, wrong []string
}

// check runs the experiment, and fails on a wrong value or too many missing.
func (e *experiment) check() {
	traced, stopped := e.traced(), e.stopped()
	var t tally
	for _, spec := range e.specs {
		event, _, _ := strings.Cut(spec, "=")
		if len(traced[event]) != len(stopped[event]) {
			e.t.Errorf("%s: goprobe saw %d hits and gdb %d", spec, len(traced[event]), len(stopped[event]))
			continue
		}
		for i, variables := range stopped[event] {
			t.addHit(spec, traced[event][i], variables)
		}
	}
	for _, message := range t.wrong {
		e.t.Error(message)
	}
	read := t.params - len(t.missed)
	e.t.Logf("missed: %q", slices.Compact(t.missed))
	row := fmt.Sprintf("| `%s` |", strings.TrimPrefix(e.t.Name(), "Test"))
	e.t.Logf("%s %d/%d | %d | %d | %d | %d |", row, read, t.params, t.equal, len(t.wrong), t.onlyGDB, t.onlyGoprobe)

	// The floors are the figures in the docs, as shares, since Debian updates libc and Python.
	docs, err := os.ReadFile(filepath.Join(testenv.Root(e.t), "docs", "internals", "dwarf.md"))
	must(e.t, err)
	var was tally
	var wasRead int
	_, figures, _ := strings.Cut(string(docs), row)
	if _, err := fmt.Sscanf(figures, " %d/%d | %d | 0 | %d", &wasRead, &was.params, &was.equal, &was.onlyGDB); err != nil {
		e.t.Fatalf("docs/internals/dwarf.md lacks the row %s: %v", row, err)
	}
	if t.params == 0 || read*was.params < wasRead*t.params {
		e.t.Errorf("goprobe read %d of the %d parameters that gdb read at entry, and docs/internals/dwarf.md has %d of %d", read, t.params, wasRead, was.params)
	}
	if t.share() < was.share()-slack || t.equal < was.equal*9/10 {
		e.t.Errorf("goprobe read %d values, %.1f%% of gdb's, and docs/internals/dwarf.md has %d, %.1f%%", t.equal, t.share(), was.equal, was.share())
	}
}

// slack is in percentage points.
const slack = 0.5

// share is the percentage of gdb's values that goprobe read too.
func (t *tally) share() float64 { return 100 * float64(t.equal) / float64(max(t.equal+t.onlyGDB, 1)) }

func (t *tally) addHit(spec string, args map[string]any, variables map[string]variable) {
	atEntry := strings.HasPrefix(spec, "oracle:entry")
	for name, v := range variables {
		if atEntry && !v.Param {
			continue
		}
		if atEntry && v.Value != nil && v.Value.Int != nil {
			// Reading a null pointer as a string fails, and rightly.
			if t.params++; args[name] == nil && (v.Value.Text != nil || !isNullString(args, name, v.Value)) {
				t.missed = append(t.missed, spec+": "+name)
			}
		}
		t.compare(spec+": "+name, args[name], v.Value)
	}
}

func isNullString(args map[string]any, name string, v *value) bool {
	_, present := args[name]
	return present && v.Int.Sign() == 0
}

func (t *tally) compare(path string, got any, want *value) {
	switch {
	case want == nil && got != nil:
		t.onlyGoprobe++
	case want == nil:
	case want.Fields != nil:
		fields, _ := got.(map[string]any)
		for name, field := range want.Fields {
			t.compare(path+"."+name, fields[name], field)
		}
	case want.Items != nil:
		items, _ := got.([]any)
		for i := range min(len(items), len(want.Items)) {
			t.compare(fmt.Sprintf("%s[%d]", path, i), items[i], want.Items[i])
		}
	case got == nil:
		t.onlyGDB++
	case want.equals(got):
		t.equal++
	default:
		expected, _ := json.Marshal(want) // it was just unmarshalled
		t.wrong = append(t.wrong, fmt.Sprintf("%s is %v, but gdb has %s", path, got, expected))
	}
}

func (v *value) equals(got any) bool {
	text := fmt.Sprint(got)
	if number, ok := got.(json.Number); ok && v.Float != nil {
		f, err := number.Float64()
		return err == nil && (f == *v.Float || float32(f) == float32(*v.Float))
	}
	if v.Int == nil {
		return false
	}
	if n, ok := new(big.Int).SetString(text, 0); ok && n.Cmp(v.Int) == 0 {
		return true
	}
	if _, isNumber := got.(json.Number); isNumber || v.Text == nil {
		return false
	}
	// goprobe cuts a long string, and escapes bytes that are not UTF-8.
	prefix, _, escaped := strings.Cut(strings.ToValidUTF8(text, `\x`), `\x`)
	return text == *v.Text || strings.HasSuffix(*v.Text, "::"+text) || text == string(rune(v.Int.Int64())) ||
		(escaped || len(text) > 60) && strings.HasPrefix(*v.Text, prefix)
}
