package compile

import (
	"slices"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/binary/pclntab"
)

// goLines returns the lines of a Go body from the function table, for a binary
// without DWARF. The table marks no statements, so a line starts at its first
// instruction.
func goLines(in *body) []line {
	if in.goFunc == nil {
		return nil
	}
	declared := in.declared()
	inner := keep(in.goFunc.Inlined(), func(c pclntab.Inlined) bool { return !in.inlined || in.holds(c.Mark) })
	var lines []line
	seen := map[int]bool{}
	for _, run := range in.goFunc.Lines(func(file []byte) bool { return string(file) == declared.File }) {
		if seen[run.Line] || in.inlined && !in.holds(run.Start) ||
			slices.ContainsFunc(inner, func(c pclntab.Inlined) bool { return c.Holds(run.Start) }) {
			continue
		}
		seen[run.Line] = true
		lines = append(lines, line{debuginfo.Position{File: run.File, Line: run.Line}, run.Start, in, nil})
	}
	return lines
}

// goFileLines is goLines for every body that was written in a file.
func (b *Binary) goFileLines(file string) []line {
	table, err := b.goTable()
	if err != nil {
		return nil
	}
	var lines []line
	for i := range table.Len() {
		f := table.Func(i)
		if len(f.Lines(func(name []byte) bool { return inFile(string(name), file) })) == 0 {
			continue
		}
		bodies := []*body{b.goBody(f)}
		for _, c := range f.Inlined() {
			bodies = append(bodies, goCopyBody(c))
		}
		for _, in := range bodies {
			if inFile(in.declared().File, file) && !in.isGoWrapper() {
				lines = append(lines, goLines(in)...)
			}
		}
	}
	return lines
}
