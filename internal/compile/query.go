package compile

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/lang"
	"github.com/goprobe/goprobe/internal/lang/all"
	"github.com/goprobe/goprobe/internal/lang/cpp"
	"github.com/goprobe/goprobe/internal/text"
)

// rank says how well a name answers a query. Only the best rank counts.
type rank int

const (
	noMatch rank = iota
	// A loose match is a C++ signature with its consts out of place.
	looseTail
	tail // the query leaves out leading qualifiers
	looseWhole
	whole
)

// everything is the glob that needs no matching.
const everything = "*"

// query is a function's name, or a glob, as a spec gives it.
type query struct {
	text string
	// tight is text without the spaces that people and demanglers disagree on.
	tight string
	glob  func(string) bool
	// needle is in every name that can match, mangled or not. It spares
	// demangling the rest.
	needle string
}

var (
	identifier   = regexp.MustCompile(`[A-Za-z_][A-Za-z0-9_]*`)
	operatorName = regexp.MustCompile(`\boperator\b(\(\)|[^(]*)`)
	// goReceiver is the (* of main.(*T).M, which is no wildcard.
	goReceiver = text.LazyPattern(`\.\(\*(\pL|_)`)
	tighten    = strings.NewReplacer(" ", "", "(void)", "()")
)

func nameQuery(text string) *query {
	q := &query{text: text, tight: tighten.Replace(cpp.ShortString.Replace(text))}
	outside := operatorName.ReplaceAllString(text, "")
	for _, brackets := range []string{"<>", "[]", "()", "{}"} {
		outside = lang.WithoutArgs(outside, brackets[0], brackets[1])
	}
	outside, _, _ = strings.Cut(outside, " const")
	if words := identifier.FindAllString(outside, -1); len(words) > 0 && !strings.Contains(text, "operator") {
		q.needle = words[len(words)-1]
	}
	return q
}

func globQuery(text string) *query {
	q := &query{text: text, glob: compileGlob(goReceiver().ReplaceAllString(text, `.(\*$1`))}
	// Mangling encodes operators, and the types in brackets.
	literal, _, _ := strings.Cut(operatorName.ReplaceAllString(text, ""), "[")
	if i := strings.IndexAny(literal, "<({"); i >= 0 {
		literal = literal[:i]
	}
	for _, word := range identifier.FindAllString(literal, -1) {
		if len(word) > len(q.needle) && !abbreviated(word) {
			q.needle = word
		}
	}
	return q
}

// abbreviated reports whether mangling may spell a word in some other way.
func abbreviated(word string) bool {
	return slices.ContainsFunc([]string{"std", "operator", "allocator", "basic_string", "basic_istream", "basic_ostream", "basic_iostream"},
		func(short string) bool { return strings.Contains(short, word) })
}

// mayMatch is a quick test of a symbol that never rejects a match.
func (q *query) mayMatch(symbol []byte) bool { return bytes.Contains(symbol, []byte(q.needle)) }

// leaf returns the last part of the name, as DWARF has it.
func (q *query) leaf() string {
	switch op := operatorName.FindString(q.text); {
	case op != "":
		return op
	case strings.Contains(q.text, "~"+q.needle):
		return "~" + q.needle
	case strings.ContainsAny(q.text, ":(<"):
		return q.needle
	default:
		return q.text
	}
}

// match ranks a name. Names that match under the same title are one function to
// the user: its overloads, its instances, or a trait's implementations.
func (q *query) match(n name) (r rank, title string) {
	if q.glob != nil {
		return q.matchGlob(n)
	}
	if n.linked == q.text && isMangled(q.text) {
		return whole, n.path
	}
	for _, path := range n.spellings() {
		if got := compare(tighten.Replace(path), q.tight, n); got > r {
			r, title = got, path
		}
		if n.params == "" || !strings.Contains(q.text, "(") {
			continue
		}
		signature := tighten.Replace(path + n.params)
		got := compare(signature, q.tight, n)
		if got == noMatch {
			got = max(compare(dropConst(signature), dropConst(q.tight), n)-1, noMatch)
		}
		if got > r {
			r, title = got, path+n.params
		}
	}
	return r, title
}

func dropConst(s string) string { return strings.ReplaceAll(s, "const", "") }

func compare(spelling, text string, n name) rank {
	switch {
	case spelling == text:
		return whole
	case strings.HasSuffix(spelling, all.Of(n.language).Separator()+text) && !n.isThunk():
		return tail
	default:
		return noMatch
	}
}

func (q *query) matchGlob(n name) (rank, string) {
	if n.isThunk() && !strings.Contains(q.text, "thunk") {
		return noMatch, ""
	}
	if q.text == everything {
		return whole, n.plain()
	}
	for _, path := range n.spellings() {
		if q.glob(path) {
			if path == n.path && path != n.plain() && n.language != debuginfo.Rust && strings.ContainsAny(path, "<[") {
				return whole, path // only this instance
			}
			return whole, n.plain()
		}
	}
	if n.params != "" && (strings.Contains(q.text, "(") && q.glob(n.String()) || isMangled(q.text) && q.glob(n.linked)) {
		return whole, n.String()
	}
	return noMatch, ""
}
