package debuginfo

import (
	"cmp"
	"debug/dwarf"
	"path"
	"slices"
	"sort"

	"github.com/goprobe/goprobe/internal/binary/dwarfbuf"
)

// lineTable is a unit's line number information (DWARF 5, section 6.2). The
// header is read at once, and the rows when first wanted.
type lineTable struct {
	unit *unit
	format
	compDir string
	dirs    []sourceFile
	files   []sourceFile

	minLength, lineRange, opcodeBase uint64
	lineBase                         int64
	defaultStmt                      bool
	operandCounts                    []byte
	program                          dwarfbuf.Buf

	rows    []row
	decoded bool
}

type sourceFile struct {
	name value
	dir  uint64
	path string // once joined
}

// row says that the code from addr on belongs to a line.
type row struct {
	addr       uint64
	line, file uint32
	// view counts the rows before this one at the same address.
	view   uint32
	column uint16
	flags  rowFlags
}

type rowFlags uint8

const (
	rowStatement rowFlags = 1 << iota
	rowPrologueEnd
	rowEnd // of a sequence: addr is past its last instruction
)

func (r *row) is(f rowFlags) bool { return r.flags&f != 0 }

// lineTable returns the unit's table, which is empty if it has none.
func (u *unit) lineTable() *lineTable {
	u = u.home()
	if u.lines == nil {
		u.lines = &lineTable{unit: u, compDir: u.rootString(dwarf.AttrCompDir)}
		if v := u.root().attr(dwarf.AttrStmtList); v.ok() && !u.lines.readHeader(v.n) {
			u.obj.d.damaged("a bad header at .debug_line+%#x", v.n)
			u.lines = &lineTable{unit: u}
		}
	}
	return u.lines
}

func (t *lineTable) readHeader(offset uint64) bool {
	section := dwarfbuf.At(t.unit.section(secLine), offset)
	b, offsetSize := section.Record()
	t.format = format{version: int(b.Uint(2)), addrSize: t.unit.addrSize, offsetSize: offsetSize}
	if t.version >= 5 {
		b.Skip(2) // the sizes of an address and of a segment selector
	}
	length := b.Uint(offsetSize)
	t.program = b
	t.program.Skip(length)
	if t.minLength = b.Uint(1); t.version >= 4 {
		b.Skip(1) // operations per instruction
	}
	t.defaultStmt, t.lineBase, t.lineRange, t.opcodeBase = b.Byte() != 0, b.Int(1), b.Uint(1), b.Uint(1)
	t.operandCounts = b.Bytes(t.opcodeBase - 1)
	if t.version >= 5 {
		t.dirs, t.files = t.readFiles(&b), t.readFiles(&b)
	} else {
		t.readOldFiles(&b)
	}
	return !b.Bad() && !t.program.Bad() && t.lineRange != 0 && t.version >= 2 && t.version <= 5
}

// What a field of a DWARF 5 directory or file holds.
const (
	contentPath      = 1
	contentDirectory = 2
)

func (t *lineTable) readFiles(b *dwarfbuf.Buf) []sourceFile {
	fields := make([][2]uint64, b.Byte())
	for i := range fields {
		fields[i] = [2]uint64{b.ULEB(), b.ULEB()}
	}
	var files []sourceFile
	for n := b.ULEB(); n > 0 && !b.Bad(); n-- {
		var f sourceFile
		start := b.Pos()
		for _, field := range fields {
			v := t.read(b, form(field[1]))
			switch v.unit = t.unit; field[0] {
			case contentPath:
				f.name = v
			case contentDirectory:
				f.dir = v.n
			}
		}
		if b.Pos() == start {
			b.Fail()
		}
		files = append(files, f)
	}
	return files
}

// readOldFiles reads the lists of DWARF 4, which count from 1.
func (t *lineTable) readOldFiles(b *dwarfbuf.Buf) {
	t.dirs, t.files = []sourceFile{{}}, []sourceFile{{}}
	for name := b.CString(); len(name) > 0; name = b.CString() {
		t.dirs = append(t.dirs, sourceFile{name: value{form: formString, data: name}})
	}
	for name := b.CString(); len(name) > 0; name = b.CString() {
		t.files = append(t.files, sourceFile{name: value{form: formString, data: name}, dir: b.ULEB()})
		b.ULEB() // the time
		b.ULEB() // the size
	}
}

// path returns the whole path of file i, or "" if there is none.
func (t *lineTable) path(i uint64) string {
	if i >= uint64(len(t.files)) || !t.files[i].name.ok() {
		return ""
	}
	f := &t.files[i]
	if f.path == "" {
		p := f.name.String()
		// In DWARF 5, directory 0 repeats the build directory.
		if !path.IsAbs(p) && f.dir < uint64(len(t.dirs)) && (f.dir > 0 || t.compDir == "") {
			p = path.Join(t.dirs[f.dir].name.String(), p)
		}
		if !path.IsAbs(p) {
			p = path.Join(t.compDir, p)
		}
		f.path = path.Clean(p)
	}
	return f.path
}

func (t *lineTable) position(r *row) Position { return Position{t.path(uint64(r.file)), int(r.line)} }

// rowsIn returns the rows at the addresses of r.
func (t *lineTable) rowsIn(r Range) []row {
	rows := t.allRows()
	rows = rows[sort.Search(len(rows), func(i int) bool { return rows[i].addr >= r.Low }):]
	for len(rows) > 0 && rows[0].is(rowEnd) {
		rows = rows[1:]
	}
	return rows[:sort.Search(len(rows), func(i int) bool { return rows[i].addr >= r.High })]
}

// rowAt returns the row that the instruction at addr belongs to, or nil.
func (t *lineTable) rowAt(addr uint64) *row {
	rows := t.allRows()
	i := sort.Search(len(rows), func(i int) bool { return rows[i].addr > addr })
	if i == 0 || rows[i-1].is(rowEnd) {
		return nil
	}
	return &rows[i-1]
}

// allRows returns the rows of the code that the linker kept, by address.
func (t *lineTable) allRows() []row {
	if t.decoded {
		return t.rows
	}
	t.decoded = true
	rows := t.run()
	var sequences [][]row
	start := 0
	for i := range rows {
		if rows[i].is(rowEnd) {
			sequences, start = append(sequences, rows[start:i+1]), i+1
		}
	}
	order := func(a, b []row) int { return cmp.Compare(a[0].addr, b[0].addr) }
	if slices.IsSortedFunc(sequences, order) {
		t.rows = rows[:0] // no copy is needed
	} else {
		t.rows = make([]row, 0, len(rows))
	}
	slices.SortStableFunc(sequences, order)
	var covered uint64
	for _, s := range sequences {
		if r := (Range{s[0].addr, s[len(s)-1].addr}); t.unit.obj.d.isCode(r) && r.Low >= covered {
			t.rows, covered = append(t.rows, s...), r.High
		}
	}
	return t.rows
}

// Line number instructions. The last two follow lineExtended.
const (
	lineExtended       = 0
	lineCopy           = 1
	lineAdvancePC      = 2
	lineAdvanceLine    = 3
	lineSetFile        = 4
	lineSetColumn      = 5
	lineNegateStmt     = 6
	lineConstAddPC     = 8
	lineFixedAdvancePC = 9
	lineSetPrologueEnd = 10

	lineEndSequence = 1
	lineSetAddress  = 2
)

// lineMachine is the state of a running line number program.
type lineMachine struct {
	*lineTable
	state row
	out   []row
}

func (t *lineTable) run() []row {
	b := t.program
	m := lineMachine{lineTable: t, out: make([]row, 0, b.Len()/5)}
	m.reset()
	for b.Len() > 0 {
		if op := uint64(b.Byte()); op >= t.opcodeBase {
			op -= t.opcodeBase
			m.advance(op / t.lineRange)
			m.state.line += uint32(t.lineBase + int64(op%t.lineRange))
			m.emit()
		} else {
			m.step(op, &b)
		}
	}
	if b.Bad() {
		t.unit.obj.d.damaged("a bad line program in the unit at %#x", t.unit.offset)
	}
	return m.out
}

func (m *lineMachine) step(op uint64, b *dwarfbuf.Buf) {
	switch op {
	case lineExtended:
		m.stepExtended(dwarfbuf.At(b.Block(), 0))
	case lineCopy:
		m.emit()
	case lineAdvancePC:
		m.advance(b.ULEB())
	case lineAdvanceLine:
		m.state.line += uint32(b.SLEB())
	case lineSetFile:
		m.state.file = uint32(b.ULEB())
	case lineSetColumn:
		m.state.column = uint16(b.ULEB())
	case lineNegateStmt:
		m.state.flags ^= rowStatement
	case lineConstAddPC:
		m.advance((255 - m.opcodeBase) / m.lineRange)
	case lineFixedAdvancePC: // the one advance that keeps the view
		m.state.addr += b.Uint(2)
	case lineSetPrologueEnd:
		m.state.flags |= rowPrologueEnd
	default:
		for range m.operandCounts[op-1] {
			b.ULEB()
		}
	}
}

func (m *lineMachine) stepExtended(b dwarfbuf.Buf) {
	switch b.Byte() {
	case lineEndSequence:
		m.state.flags = rowEnd
		m.emit()
		m.reset()
	case lineSetAddress:
		m.state.addr, m.state.view = b.Uint(m.addrSize), 0
	}
}

func (m *lineMachine) reset() {
	if m.state = (row{file: 1, line: 1}); m.defaultStmt {
		m.state.flags = rowStatement
	}
}

func (m *lineMachine) advance(instructions uint64) {
	if instructions > 0 {
		m.state.addr += instructions * m.minLength
		m.state.view = 0
	}
}

func (m *lineMachine) emit() {
	m.out = append(m.out, m.state)
	m.state.view++
	m.state.flags &^= rowPrologueEnd
}
