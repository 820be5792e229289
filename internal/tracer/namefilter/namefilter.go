// Package namefilter matches names against perf's filter rules: globs joined by
// |, & and !, with parentheses.
package namefilter

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// maxLength bounds the nesting too.
const maxLength = 4096

// Filter reports whether a thing that goes by the given names is wanted.
type Filter func(names ...string) bool

// Parse compiles a rule such as "str* & !strto*".
func Parse(rule string) (Filter, error) {
	if len(rule) > maxLength {
		return nil, fmt.Errorf("a filter may have at most %d bytes", maxLength)
	}
	p := &parser{rest: rule}
	f := p.or()
	if p.bad || strings.TrimSpace(p.rest) != "" {
		return nil, fmt.Errorf("bad filter %q: write globs joined by |, & and !, with parentheses", rule)
	}
	return f, nil
}

type parser struct {
	rest string
	bad  bool
}

func (p *parser) accept(token string) (ok bool) {
	p.rest, ok = strings.CutPrefix(strings.TrimSpace(p.rest), token)
	return ok
}

func (p *parser) or() Filter {
	a := p.and()
	if !p.accept("|") {
		return a
	}
	b := p.or()
	return func(names ...string) bool { return a(names...) || b(names...) }
}

func (p *parser) and() Filter {
	a := p.term()
	if !p.accept("&") {
		return a
	}
	b := p.and()
	return func(names ...string) bool { return a(names...) && b(names...) }
}

func (p *parser) term() Filter {
	switch {
	case p.accept("!"):
		a := p.term()
		return func(names ...string) bool { return !a(names...) }
	case p.accept("("):
		a := p.or()
		p.bad = !p.accept(")") || p.bad
		return a
	}
	rest := strings.ReplaceAll(p.rest, "[!", "[^")
	end := strings.IndexAny(rest+" ", " \t|&!()")
	glob := flatten(rest[:end])
	p.rest = rest[end:]
	if _, err := path.Match(glob, ""); err != nil || glob == "" {
		p.bad = true
	}
	return func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool {
			ok, _ := path.Match(glob, flatten(name))
			return ok
		})
	}
}

// flatten lets a * match the slashes in a Go name.
func flatten(s string) string { return strings.ReplaceAll(s, "/", "\x00") }
