package debuginfo

import (
	"bytes"
	"debug/dwarf"
	"iter"
	"slices"
	"strings"
)

const anonymousNamespace = "(anonymous namespace)"

// qualifiedName returns e's name with the namespaces and types around it.
func (e entry) qualifiedName(language Language) string {
	name := e.inherited(dwarf.AttrName).String()
	if name == "" || language == C || language == Go || language == Assembly {
		return name
	}
	return strings.Join(append(e.qualifiers(), name), "::")
}

// qualifiers returns the names of the scopes around e, outermost first.
func (e entry) qualifiers() []string {
	var names []string
	for range maxLinks {
		if e = e.declaration().parent(); !e.ok() {
			break
		}
		if signed := e.attr(dwarf.AttrSignature).entry(); signed.ok() {
			e = signed
		}
		name := e.inherited(dwarf.AttrName).String()
		if name == "" && e.tag() == dwarf.TagNamespace {
			name = anonymousNamespace
		}
		if name != "" {
			names = append(names, name)
		}
	}
	slices.Reverse(names)
	return names
}

// query is a name as a user writes it: perhaps without its leading qualifiers
// or its template arguments.
type query struct {
	text string
	// stem starts the DW_AT_name of every match. A NUL or one of afterStem follows.
	stem []byte
}

const afterStem = "<[) "

var nameAttrs = [...]dwarf.Attr{dwarf.AttrName, dwarf.AttrLinkageName, attrMIPSLinkageName}

func newQuery(text string) query {
	stem := withoutArguments(text)
	if i := strings.LastIndex(stem, "::"); i >= 0 {
		stem = stem[i+2:]
	}
	// In Go the type arguments of a receiver come inside the name.
	if i := strings.Index(text, "["); i > 0 && strings.Contains(text[:i], ".") {
		stem = text[:i]
	} else if i := strings.Index(stem, ")."); i > 0 {
		stem = stem[:i]
	}
	return query{text, []byte(stem)}
}

// startsWithStem reports whether s, a name or a section from a name on, may match.
func (q query) startsWithStem(s []byte) bool {
	rest, ok := bytes.CutPrefix(s, q.stem)
	return ok && (len(rest) == 0 || rest[0] == 0 || strings.IndexByte(afterStem, rest[0]) >= 0)
}

// mayMatch is a quick test that reads no scopes.
func (q query) mayMatch(e entry) bool {
	for name := range e.names() {
		if q.startsWithStem(name) {
			return true
		}
	}
	return false
}

// names yields the names and linkage names of e and of what it completes.
func (e entry) names() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for i := 0; i < maxLinks && e.ok(); i, e = i+1, e.link() {
			for _, a := range nameAttrs {
				if e.has(a) && !yield(e.attr(a).bytes()) {
					return
				}
			}
		}
	}
}

func (q query) matches(e entry) bool {
	return string(e.linkageName().bytes()) == q.text || q.matchesName(e.qualifiedName(e.language()))
}

func (q query) matchesName(name string) bool {
	name, text := withoutAnonymous(name), withoutAnonymous(q.text)
	ends := func(name string) bool { return name == text || strings.HasSuffix(name, "::"+text) }
	return name != "" && (ends(name) || ends(withoutArguments(name)))
}

func withoutAnonymous(name string) string {
	return strings.ReplaceAll(name, anonymousNamespace+"::", "")
}

// withoutArguments removes the template arguments of C++ and Rust, and the
// type arguments of Go. An operator keeps its symbol.
func withoutArguments(name string) string {
	var out []byte
	depth := 0
	for i := 0; i < len(name); i++ {
		c := name[i]
		switch {
		case depth == 0 && bytes.HasSuffix(out, []byte("operator")) && strings.IndexByte("<>[-", c) >= 0:
			symbol := operatorSymbol(name[i:])
			out = append(out, symbol...)
			i += len(symbol) - 1
		case c == '<' || c == '[':
			depth++
		case depth > 0 && (c == ']' || c == '>' && name[i-1] != '-'):
			depth--
		case depth == 0:
			out = append(out, c)
		}
	}
	return string(bytes.TrimRight(out, " "))
}

func operatorSymbol(s string) string {
	for _, symbol := range [...]string{"<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "->", "[]"} {
		if strings.HasPrefix(s, symbol) {
			return symbol
		}
	}
	return s[:1]
}
