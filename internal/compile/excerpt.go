package compile

import (
	"math"
	"slices"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/probespec"
)

// Excerpt is a run of source lines, from a function or a file.
type Excerpt struct {
	File  string
	Lines []ExcerptLine
	// NoSource says why the lines have no text. Only those that take a probe
	// are listed then.
	NoSource error
}

// ExcerptLine is one line of an Excerpt.
type ExcerptLine struct {
	Number int
	Text   string
	// Point means this line in a spec. It is empty if no code starts here.
	Point string
	// Addrs are where the line starts, in each body that has it.
	Addrs []uint64
}

// Excerpts returns the source of the function or file that a spec's point
// names, one excerpt for each overload. first and last select lines as the
// spec would count them: from a function's declaration, or from 1 in a file.
func (b *Binary) Excerpts(spec *probespec.Spec, first, last int) ([]Excerpt, error) {
	asLine := *spec
	asLine.Point.Kind = probespec.AtLine
	c := &compilation{Binary: b, spec: &asLine}
	point := &asLine.Point
	found, gaps, err := c.functionsNamed(point)
	if err != nil {
		return nil, err
	}
	var excerpts []Excerpt
	for _, f := range found {
		for _, overload := range f.overloads() {
			more, err := c.functionExcerpt(overload, first, last)
			if err != nil {
				return nil, err
			}
			excerpts = append(excerpts, more...)
		}
	}
	if len(found) > 0 && len(excerpts) == 0 {
		return nil, spec.Errorf(point.Name.Span, "%s has no line information for %s", b.Name(), found[0].title).
			Hint("build it with -g, or give its debug file's folder with --debug-dir")
	}
	if len(found) > 0 {
		return excerpts, nil
	}
	lines, err := b.fileLines(point.Name.Text, 1, math.MaxInt32)
	switch files := filesOf(lines); {
	case err != nil:
		return nil, err
	case len(files) == 0:
		return nil, c.missing(gaps)
	case len(files) > 1:
		return nil, spec.Errorf(point.Name.Span, "%s has %d source files called %s", b.Name(), len(files), point.Name.Text).
			Hint("write more of the path: %s", some(files))
	}
	return []Excerpt{b.excerpt(lines, *point, 0, max(first, 1), last)}, nil
}

// functionExcerpt returns f's source, or nothing if it has no lines.
func (c *compilation) functionExcerpt(f *function, first, last int) ([]Excerpt, error) {
	lines, err := c.functionLines(f)
	if len(lines) == 0 || err != nil {
		return nil, err
	}
	head := lines[0].body
	declared := head.declared()
	lines = keep(lines, func(l line) bool { return l.File == declared.File && l.Line > declared.Line })
	// Line 0 is the entry, whichever line its code belongs to.
	for _, h := range c.heads(f) {
		lines = append(lines, line{declared, h.entry, h, nil})
	}
	if len(lines) == 0 || declared == (debuginfo.Position{}) {
		return nil, nil
	}
	end := slices.MaxFunc(lines, func(x, y line) int { return x.Line - y.Line }).Line
	point, origin := f.point(), declared.Line
	if point.Kind == probespec.AtAddress {
		point, origin = probespec.Point{Name: spell(declared.File)}, 0
	}
	return []Excerpt{c.excerpt(lines, point, origin, declared.Line+first, declared.Line+min(last, end-declared.Line))}, nil
}

// excerpt lists the lines first to last of a file, whose points count from origin.
func (b *Binary) excerpt(lines []line, point probespec.Point, origin, first, last int) Excerpt {
	addrs := map[int][]uint64{}
	var numbers []int
	for _, l := range lines {
		if l.Line >= first && l.Line <= last && !slices.Contains(addrs[l.Line], l.addr) {
			addrs[l.Line], numbers = append(addrs[l.Line], l.addr), append(numbers, l.Line)
		}
	}
	source, err := b.Source(lines[0].File)
	for n := max(first, 1); n <= min(last, len(source)); n++ {
		numbers = append(numbers, n)
	}
	slices.Sort(numbers)
	e := Excerpt{File: lines[0].File, NoSource: err}
	for _, n := range slices.Compact(numbers) {
		l := ExcerptLine{Number: n, Addrs: addrs[n]}
		if n >= 1 && n <= len(source) {
			l.Text = source[n-1]
		}
		if point.Kind, point.Line = probespec.AtLine, n-origin; len(l.Addrs) > 0 {
			l.Point = point.String()
		}
		e.Lines = append(e.Lines, l)
	}
	return e
}
