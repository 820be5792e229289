package compile

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/compile/fetch"
	"github.com/goprobe/goprobe/probespec"
)

// line is a place where a source line starts.
type line struct {
	debuginfo.Position
	addr uint64
	body *body
	// call is the inlined copy that stands for a line with no code of its own.
	call *debuginfo.Function
}

func (b *Binary) hasLines() bool {
	_, noGo := b.goTable()
	_, noDWARF := b.dwarf()
	return noGo == nil || noDWARF == nil
}

// functionLines returns where each line of f starts, in each of its bodies.
func (b *Binary) functionLines(f *function) ([]line, error) {
	var lines []line
	for _, in := range withoutGoWrappers(f) {
		if b.describe(in, in.entry); in.dwarf == nil {
			lines = append(lines, goLines(in)...)
			continue
		}
		found, err := in.dwarf.Lines()
		if err != nil {
			return nil, err
		}
		for _, l := range found {
			lines = append(lines, line{l.Position, l.Addr, in, l.Call})
		}
	}
	return lines, nil
}

// fileLines returns where the lines first to last of a file start.
func (b *Binary) fileLines(file string, first, last int) ([]line, error) {
	data, err := b.dwarf()
	if errors.Is(err, debuginfo.ErrNoDWARF) {
		return keep(b.goFileLines(file), func(l line) bool { return first <= l.Line && l.Line <= last }), nil
	} else if err != nil {
		return nil, err
	}
	found, err := data.FileLines(file, first, last)
	var lines []line
	for _, l := range found {
		in := b.dwarfBody(l.Func, dwarfName(l.Func))
		if !in.inlined {
			in.goFunc = b.goFuncAt(in.entry)
		}
		if !in.isGoWrapper() {
			lines = append(lines, line{l.Position, l.Addr, in, l.Call})
		}
	}
	return lines, err
}

func (b *Binary) sourceFiles() []string {
	data, err := b.dwarf()
	if err != nil {
		return nil
	}
	files, _ := data.SourceFiles()
	return files
}

// addFunctionLines gives t the sites of FUNC:LINE or FUNC;PATTERN.
func (c *compilation) addFunctionLines(t *target, f *function) error {
	point := &c.spec.Point
	lines, err := c.functionLines(f)
	if err != nil {
		return err
	}
	if len(lines) == 0 {
		return c.spec.Errorf(point.Suffix, "%s has no line information for %s", c.Name(), f.title).
			Hint("build it with -g, or give its debug file's folder with --debug-dir")
	}
	if point.Kind == probespec.AtPattern {
		return c.addPattern(t, lines)
	}
	return c.addLine(t, lines, func(l line) int {
		if declared := l.body.declared(); declared.File == l.File {
			return l.Line - declared.Line
		}
		return -1
	})
}

// fileTarget resolves FILE:LINE or FILE;PATTERN. It returns nil if there is no
// such file.
func (c *compilation) fileTarget() (*target, error) {
	point := &c.spec.Point
	var lines []line
	var err error
	if point.Kind == probespec.AtLine {
		lines, err = c.fileLines(point.Name.Text, point.Line, point.Line)
	}
	if len(lines) == 0 && err == nil {
		lines, err = c.fileLines(point.Name.Text, 1, math.MaxInt32)
	}
	if len(lines) == 0 || err != nil {
		return nil, err
	}
	if files := filesOf(lines); len(files) > 1 {
		return nil, c.spec.Errorf(point.Name.Span, "%s has %d source files called %s", c.Name(), len(files), point.Name.Text).
			Hint("write more of the path: %s", some(files))
	}
	t := &target{title: point.Name.Text, point: *point}
	if point.Kind == probespec.AtPattern {
		err = c.addPattern(t, lines)
	} else {
		err = c.addLine(t, lines, func(l line) int { return l.Line })
	}
	if err != nil {
		return nil, err
	}
	t.title = t.sites[0].body.name.plain()
	return t, nil
}

func filesOf(lines []line) []string {
	var files []string
	for _, l := range lines {
		if file := path.Clean(l.File); !slices.Contains(files, file) {
			files = append(files, file)
		}
	}
	return files
}

// addLine gives t the lines whose number, as the point counts, is the point's.
// A line with no code is refused: the next one may be in another branch.
func (c *compilation) addLine(t *target, lines []line, number func(line) int) error {
	point := &c.spec.Point
	if wanted := keep(lines, func(l line) bool { return number(l) == point.Line }); len(wanted) > 0 {
		return c.addLines(t, wanted)
	}
	before, after := -1, math.MaxInt
	for _, l := range lines {
		if n := number(l); n < point.Line {
			before = max(before, n)
		} else {
			after = min(after, n)
		}
	}
	var nearest []string
	for _, n := range []int{before, after} {
		if other := *point; n >= 0 && n < math.MaxInt {
			other.Line = n
			nearest = append(nearest, other.String())
		}
	}
	whole := probespec.Point{Name: point.Name, File: point.File}
	err := c.spec.Errorf(point.Suffix, "no code starts at %s", point)
	if len(nearest) > 0 {
		err.Hint("the nearest lines with code: %s", strings.Join(nearest, " and "))
	}
	return err.Hint("%s marks the lines that take a probe", c.values.Command("lines", whole.String()))
}

// addPattern gives t the lines whose text matches. As in perf, the pattern is a
// glob for the whole line, and spaces do not count.
func (c *compilation) addPattern(t *target, lines []line) error {
	point := &c.spec.Point
	noSpace := func(s string) string { return strings.Join(strings.Fields(s), "") }
	pattern := noSpace(point.Pattern)
	matches := compileGlob(pattern)
	sources := map[string][]string{}
	var wanted []line
	for _, l := range lines {
		if sources[l.File] == nil {
			source, err := c.Source(l.File)
			if err != nil {
				return c.spec.Errorf(point.Suffix, "a pattern needs the source: %v", err).Hint("give the line by its number instead")
			}
			sources[l.File] = source
		}
		if source := sources[l.File]; l.Line >= 1 && l.Line <= len(source) {
			if text := noSpace(source[l.Line-1]); text == pattern || matches(text) {
				wanted = append(wanted, l)
			}
		}
	}
	if len(wanted) == 0 {
		return c.spec.Errorf(point.Suffix, "no line of %s that has code matches %q", t.title, point.Pattern).
			Hint("the pattern must match the whole line, spaces aside: try *%s*", strings.Trim(point.Pattern, "*"))
	}
	return c.addLines(t, wanted)
}

func (c *compilation) addLines(t *target, lines []line) error {
	slices.SortStableFunc(lines, func(x, y line) int { return cmp.Compare(x.addr, y.addr) })
	for _, l := range lines {
		if !l.body.inlined || !c.NoInlines {
			t.sites = append(t.sites, c.lineSite(l))
		}
	}
	if len(t.sites) == 0 {
		return c.spec.Errorf(c.spec.Point.Span, "%s has code only in inlined copies", &c.spec.Point).Hint("leave out --no-inlines")
	}
	var bodies []*body
	for _, l := range lines {
		bodies = append(bodies, l.body)
	}
	c.noteThunks(t, bodies)
	if slices.ContainsFunc(lines, func(l line) bool { return l.call != nil }) {
		t.notef("a line that is only an inlined call is probed where the copy starts, and counted as often as that code runs")
	}
	if slices.ContainsFunc(lines, mayBeUnrolled) {
		t.notef("clang and rustc do not mark each turn of an unrolled or vectorised loop, so a line in one gives fewer hits than turns")
	}
	return nil
}

// mayBeUnrolled is true of code that LLVM optimised. gcc marks every turn, and
// Go does not unroll.
func mayBeUnrolled(l line) bool {
	f := l.body.dwarf
	return f != nil && strings.Contains(f.Producer(), "clang") && f.Optimised()
}

func (c *compilation) lineSite(l line) site {
	in := l.body
	if l.call != nil && l.call.Entry == l.addr {
		l.addr = c.pastPadding(c.dwarfBody(l.call, dwarfName(l.call)))
	}
	s := c.newSite(in, fetch.Inside, l.addr, fmt.Sprintf("the start of line %d", l.Line))
	// A Go function's first line is also that of its call to grow the stack.
	if !in.inlined && !in.name.isPart() && (l.addr == in.entry || in.goFunc != nil && l.Position == in.declared()) {
		s = c.entrySite(in)
	}
	if s.Addr == l.addr {
		s.at.Line = l.Line
	}
	s.setPosition(l.Position)
	return s
}
