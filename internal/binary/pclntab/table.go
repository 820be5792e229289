// Package pclntab reads the table by which the Go runtime names its own code:
// functions, lines and inlined calls. It survives -s -w.
//
// debug/gosym reads the same table, but only whole, and leaves out what a
// tracer needs most: which functions are wrappers, and what was inlined where.
package pclntab

import (
	"bytes"
	"encoding/binary"
	"errors"
	"sort"
	"sync"

	"github.com/goprobe/goprobe/elfsym"
)

// ErrNone means that the file has no table of Go 1.18 or later.
var ErrNone = errors.New("no Go function table")

var errDamaged = errors.New("the Go function table is damaged")

const (
	magic118 = 0xfffffff0
	magic120 = 0xfffffff1 // adds startLine to functions, and shortens inlined calls
)

var order = binary.LittleEndian

// Table is a file's pclntab. It is valid until the file is closed.
type Table struct {
	file    *elfsym.File
	old     bool   // the layout of Go 1.18 and 1.19
	quantum uint64 // the unit of a step in pc
	text    uint64 // what entries count from
	count   int

	names, units, files, values, funcs []byte

	module    uint64 // the address of runtime.firstmoduledata, or 0
	wrapperID func() uint8
	funcData  func() uint64
}

// IsGo reports whether the Go linker had a hand in the file.
func IsGo(f *elfsym.File) bool {
	return f.ELF.Section(".go.buildinfo") != nil || f.ELF.Section(".note.go.buildid") != nil || f.ELF.Section(".gopclntab") != nil
}

// New finds f's table.
func New(f *elfsym.File) (*Table, error) {
	addr, ok := findHeader(f)
	if !ok {
		return nil, ErrNone
	}
	data := f.Data(addr, 1<<40)
	word := func(i int) uint64 { return readWord(data[8+i*f.PointerSize():], f.PointerSize()) }
	t := &Table{file: f, old: order.Uint32(data) == magic118, quantum: uint64(data[6]), text: word(2)}
	end := uint64(len(data))
	for i, part := range []*[]byte{&t.funcs, &t.values, &t.files, &t.units, &t.names} {
		start := word(7 - i)
		if start > end {
			return nil, errDamaged
		}
		*part, end = data[start:end], start
	}
	if word(0) >= uint64(len(t.funcs)/8) {
		return nil, errDamaged
	}
	t.count = int(word(0))
	if t.module = findModule(f, addr, addr+word(3)); t.module != 0 {
		// Go 1.26 no longer keeps this in the header, and it is not the start
		// of .text when a C linker made the file.
		t.text = t.moduleWord(moduleText)
	}
	if !f.IsCode(t.text) {
		return nil, errDamaged
	}
	t.wrapperID = sync.OnceValue(t.findWrapperID)
	t.funcData = sync.OnceValue(t.findFuncData)
	return t, nil
}

// Len returns the number of functions.
func (t *Table) Len() int { return t.count }

// FuncAt returns the function that holds addr.
func (t *Table) FuncAt(addr uint64) (Func, bool) {
	i := sort.Search(t.count+1, func(i int) bool { return t.entry(i) > addr }) - 1
	if i < 0 || i >= t.count {
		return Func{}, false
	}
	return t.Func(i), true
}

func (t *Table) entry(i int) uint64 { return t.text + uint64(uint32At(t.funcs, uint64(8*i))) }

// findWrapperID returns abi.FuncIDWrapper, whose number changes from release
// to release but is always the last.
func (t *Table) findWrapperID() uint8 {
	id := uint8(1)
	for i := range t.count {
		id = max(id, t.Func(i).id())
	}
	return id
}

// uint32At reads zero past the end, which every use takes to mean "none".
func uint32At(data []byte, offset uint64) uint32 {
	if offset+4 > uint64(len(data)) {
		return 0
	}
	return order.Uint32(data[offset:])
}

func readWord(data []byte, size int) uint64 {
	if size == 4 {
		return uint64(order.Uint32(data))
	}
	return order.Uint64(data)
}

func textAt(data []byte, offset uint32) []byte {
	text, _, _ := bytes.Cut(data[min(uint64(offset), uint64(len(data))):], []byte{0})
	return text
}

// Module returns the address of runtime.firstmoduledata, or 0 if it is not found.
func (t *Table) Module() uint64 { return t.module }
