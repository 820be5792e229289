package pclntab

import (
	"encoding/binary"
	"iter"
)

// Offsets in runtime._func.
const (
	funcName    = 4
	funcFiles   = 20
	funcLines   = 24
	funcNPCData = 28
	funcUnit    = 32
	funcFlags   = 40 // four bytes: id, flags, padding, count of funcdata
)

// Func is one function of a Table.
type Func struct {
	// Entry and End bound its code. End includes the padding that follows.
	Entry, End uint64

	table  *Table
	record []byte
}

// Func returns the ith function, in order of address.
func (t *Table) Func(i int) Func {
	at := min(uint64(uint32At(t.funcs, uint64(8*i+4))), uint64(len(t.funcs)))
	return Func{Entry: t.entry(i), End: t.entry(i + 1), table: t, record: t.funcs[at:]}
}

// Name returns the name as linked, but with no .abi0 at its end. It points into
// the file.
func (f Func) Name() []byte { return textAt(f.table.names, f.field(funcName)) }

// IsWrapper reports whether the compiler made f up, to adapt a calling
// convention, a receiver or type arguments before calling the real function.
func (f Func) IsWrapper() bool { return f.id() == f.table.wrapperID() }

// IsAssembly reports whether f was written in assembly.
func (f Func) IsAssembly() bool {
	const flagAsm = 4
	return f.flags()>>8&flagAsm != 0
}

// HasLines reports whether f is Go's own. The C functions that Go's linker
// lists have no lines.
func (f Func) HasLines() bool { return f.field(funcLines) != 0 }

// CodeEnd returns where the padding after f starts.
func (f Func) CodeEnd() uint64 {
	end := f.Entry
	for r := range f.steps(f.field(funcFiles)) {
		end = r.End
	}
	return min(end, f.End)
}

func (f Func) field(offset uint64) uint32 { return uint32At(f.record, offset) }

func (f Func) id() uint8 { return uint8(f.flags()) }

func (f Func) flags() uint32 { return f.field(f.flagsOffset()) }

func (f Func) flagsOffset() uint64 {
	if f.table.old {
		return funcFlags - 4
	}
	return funcFlags
}

// Range is the addresses from Start up to End.
type Range struct{ Start, End uint64 }

// steps decodes a pc-value table: pairs of varints, a signed change of value
// and then the length of code that has it.
func (f Func) steps(offset uint32) iter.Seq2[Range, int] {
	return func(yield func(Range, int) bool) {
		if offset == 0 || uint64(offset) >= uint64(len(f.table.values)) {
			return
		}
		data := f.table.values[offset:]
		for pc, value := f.Entry, -1; pc < f.End; {
			change, n := binary.Varint(data)
			if n <= 0 || change == 0 && pc != f.Entry {
				return
			}
			length, m := binary.Uvarint(data[n:])
			if m <= 0 || length == 0 || length > f.End-pc {
				return
			}
			data, value = data[n+m:], value+int(change)
			r := Range{pc, pc + length*f.table.quantum}
			if !yield(r, value) {
				return
			}
			pc = r.End
		}
	}
}

func (f Func) valueAt(offset uint32, addr uint64) int {
	for r, value := range f.steps(offset) {
		if addr >= r.Start && addr < r.End {
			return value
		}
	}
	return -1
}

func (f Func) fileName(index int) []byte {
	if index < 0 {
		return nil
	}
	return textAt(f.table.files, uint32At(f.table.units, 4*(uint64(f.field(funcUnit))+uint64(index))))
}

// Position returns the source line of the instruction at addr.
func (f Func) Position(addr uint64) (file string, line int) {
	return string(f.fileName(f.valueAt(f.field(funcFiles), addr))), max(f.valueAt(f.field(funcLines), addr), 0)
}

// Line is a run of instructions from one source line.
type Line struct {
	Range
	File string
	Line int
}

// Lines returns, in order of address, the runs from the files that match.
func (f Func) Lines(match func(file []byte) bool) []Line {
	var files, lines []Line
	for r, index := range f.steps(f.field(funcFiles)) {
		if name := f.fileName(index); match(name) {
			files = append(files, Line{Range: r, File: string(name)})
		}
	}
	if len(files) == 0 {
		return nil
	}
	for r, line := range f.steps(f.field(funcLines)) {
		for len(files) > 0 && files[0].End <= r.Start {
			files = files[1:]
		}
		for _, file := range files {
			if file.Start >= r.End {
				break
			}
			lines = append(lines, Line{Range{max(r.Start, file.Start), min(r.End, file.End)}, file.File, line})
		}
	}
	return lines
}
