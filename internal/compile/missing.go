package compile

import (
	"fmt"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/binary/pclntab"
	"github.com/goprobe/goprobe/internal/text"
	"github.com/goprobe/goprobe/probespec"
)

// missing explains why a name found no function.
func (c *compilation) missing(gaps []string) error {
	point := &c.spec.Point
	word := point.Name.Text
	if err := c.notAFunction(); err != nil {
		return err
	}
	var err *probespec.Error
	switch {
	case c.glob && !strings.Contains(word, "("):
		err = c.spec.Errorf(point.Name.Span, "%s has no function that matches %q", c.Name(), word)
	case point.Kind == probespec.AtLine || point.Kind == probespec.AtPattern:
		err = c.spec.Errorf(point.Name.Span, "%s has no function or source file %q", c.Name(), word)
		if !c.hasLines() {
			err.Hint("it has no line information: build it with -g, or give its debug file's folder with --debug-dir")
		}
	default:
		err = c.spec.Errorf(point.Name.Span, "%s has no function %q", c.Name(), word)
	}
	if near := c.near(word); len(near) > 0 {
		err.Hint("did you mean %s?", strings.Join(near, " or "))
	}
	for _, gap := range gaps {
		err.Hint("%s", gap)
	}
	if _, notGo := c.goTable(); notGo != nil && c.elf.Stripped() {
		err.Hint("it is stripped, so only exported functions have names: install its debug symbols, use --debug-dir, or probe an address")
	} else if len(err.Hints) == 0 {
		err.Hint("%s lists what can be probed", c.values.Command("funcs"))
	}
	return err
}

// notAFunction explains a symbol that exists but cannot be probed here.
func (c *compilation) notAFunction() error {
	name := c.spec.Point.Name
	for _, s := range elfsym.Select(c.elf.Lookup(name.Text), "") {
		switch {
		case s.Kind == elfsym.Object || s.Kind == elfsym.TLS:
			what := map[elfsym.Kind]string{elfsym.Object: "a data symbol", elfsym.TLS: "a thread-local variable"}[s.Kind]
			return c.spec.Errorf(name.Span, "%q is %s, not a function", name.Text, what).
				Hint("probe a function and read it there, as in: main @%s", name)
		case s.Undefined:
			err := c.spec.Errorf(name.Span, "%s does not define %q: it calls it in a shared library", c.Name(), name.Text)
			if strings.HasPrefix(s.Version, "GLIBC_") {
				return err.Hint("give that library as the binary, such as libc")
			}
			return err.Hint("give that library as the binary; %s lists them", text.Command("ldd", c.values.Operand()))
		}
	}
	return nil
}

// near returns the functions or files that a word may have been meant for:
// other overloads, longer paths, and misspellings.
func (c *compilation) near(word string) []string {
	const most = 4
	var near []string
	q := nameQuery(word)
	for _, n := range c.names(q.needle, func(string) bool { return true }) {
		if plain := n.plain(); q.needle != "" && lastWord(plain) == q.needle {
			if strings.Contains(word, "(") && n.params != "" {
				plain = n.String()
			}
			near = append(near, plain)
		}
	}
	if slices.Sort(near); len(near) == 0 {
		near = c.misspelt(word)
	}
	near = slices.Compact(near)
	near = near[:min(len(near), most)]
	for i := range near {
		near[i] = spell(near[i]).String()
	}
	return near
}

func (c *compilation) misspelt(word string) []string {
	paths := map[string]string{}
	for _, n := range c.names("", mayResemble(word)) {
		plain := n.plain()
		paths[plain] = plain
		if last := lastWord(plain); paths[last] == "" {
			paths[last] = plain
		}
	}
	if data, err := c.dwarf(); err == nil && !pclntab.IsGo(c.elf) { // for the functions that were only inlined
		if !data.Large() {
			_, _ = data.MatchFunctions(func(name string) bool {
				paths[name] = name
				return false
			})
		} else if len(text.Suggest(word, slices.Collect(maps.Keys(paths)))) == 0 {
			for _, f := range functionsNear(data, lastWord(word)) {
				paths[f.Name] = f.Name
			}
		}
	}
	if kind := c.spec.Point.Kind; kind == probespec.AtLine || kind == probespec.AtPattern {
		for _, file := range c.sourceFiles() {
			paths[path.Base(file)] = path.Base(file)
		}
	}
	near := text.Suggest(word, slices.Collect(maps.Keys(paths)))
	for i := range near {
		near[i] = paths[near[i]]
	}
	return near
}

// functionsNear returns functions whose own name a word may be a misspelling of,
// without decoding every unit.
func functionsNear(data *debuginfo.Data, word string) []*debuginfo.Function {
	var near []*debuginfo.Function
	for _, name := range text.Suggest(word, data.ShortStrings(len(word)+text.Typos(word))) {
		found, _ := data.Functions(name)
		near = append(near, found...)
	}
	return near
}

func lastWord(path string) string { return path[strings.LastIndexAny(path, ".:")+1:] }

// mayResemble returns a test of whether a symbol is worth demangling, which is
// slow, in the search for what a word was meant for. The first thousands all are.
// The rest must hold an identifier that is near the word's last.
func mayResemble(word string) func(symbol string) bool {
	const quick = 5000
	last, typos := lastWord(word), text.Typos(word)
	seen, verdicts := 0, map[string]bool{}
	return func(symbol string) bool {
		if seen++; seen <= quick || !isMangled(symbol) {
			return true
		}
		for id := range mangledIdentifiers(symbol) {
			if max(len(id)-len(last), len(last)-len(id)) > typos {
				continue
			}
			near, known := verdicts[id]
			if !known {
				near = text.Distance(last, id) <= typos
				verdicts[id] = near
			}
			if near {
				return true
			}
		}
		return false
	}
}

// mangledIdentifiers yields the text that each number in a symbol may be the length of.
func mangledIdentifiers(symbol string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i, length := 0, 0; i < len(symbol); i++ {
			if c := symbol[i]; '0' <= c && c <= '9' {
				length = min(10*length+int(c-'0'), len(symbol))
			} else if length > 0 {
				if i+length <= len(symbol) && !yield(symbol[i:i+length]) {
					return
				}
				length = 0 // not every number is a length, so nothing is skipped
			}
		}
	}
}

// names returns the names of the functions whose symbols contain a needle and,
// but for Go's, pass a test.
func (b *Binary) names(needle string, pass func(symbol string) bool) []name {
	var names []name
	if table, err := b.goTable(); err == nil {
		for symbol := range table.Names() {
			if strings.Contains(string(symbol), needle) {
				names = append(names, goName(string(symbol)))
			}
		}
	}
	for _, s := range b.elf.Containing(needle) {
		if (s.Kind == elfsym.Func || s.Kind == elfsym.IFunc) && !s.Undefined && b.goFuncAt(s.Addr) == nil && pass(s.Name) {
			names = append(names, symbolName(s.Name))
		}
	}
	return names
}

// ambiguous lists the functions that one name could mean.
func (c *compilation) ambiguous(found []*function) error {
	point := &c.spec.Point
	err := c.spec.Errorf(point.Name.Span, "%s has %d functions called %q", c.Name(), len(found), point.Name.Text)
	for _, f := range found[:min(len(found), maxCandidates)] {
		own := f.point()
		if at := f.bodies[0].declared(); at.File != "" {
			err.Hint("%s  (%s:%d)", &own, at.File, at.Line)
		} else {
			err.Hint("%s", &own)
		}
	}
	if len(found) > maxCandidates {
		err.Hint("%s lists them all", c.values.Command("funcs", point.Name.Text))
	}
	return err
}

// wrongQualifier explains that a function has no such version or file.
func (c *compilation) wrongQualifier(bodies []*body) error {
	point := &c.spec.Point
	var choices []string
	for _, b := range bodies {
		if b.symbol.Version != "" {
			choices = append(choices, b.symbol.Qualified())
		} else if files := b.files(); len(files) > 0 {
			choices = append(choices, fmt.Sprintf("%s@%s", spell(b.title), path.Base(files[0])))
		}
	}
	err := c.spec.Errorf(point.Span, "%s has no %s in that source file or version", c.Name(), bodies[0].title)
	if slices.Sort(choices); len(choices) == 0 {
		return err.Hint("without debug information only the files of static functions are known; write just %s", spell(bodies[0].title))
	}
	return err.Hint("it has %s", some(slices.Compact(choices)))
}

// onlyInlined refuses a point that needs a function with a frame of its own.
func (c *compilation) onlyInlined(f *function, copies []*body) error {
	point := &c.spec.Point
	err := c.spec.Errorf(point.Span, "%s exists only as %s, such as the one %s",
		f.title, count(len(copies), "inlined copy", "inlined copies"), c.inlinedAt(copies[0]))
	switch {
	case point.Return:
		return err.Hint("an inlined copy has no return: probe a line of it, or the return of its caller")
	case point.Kind == probespec.AtOffset:
		return err.Hint("an offset needs a symbol to count from: probe a line of it instead")
	default:
		return err.Hint("leave out --no-inlines")
	}
}
