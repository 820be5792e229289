package pclntab

import "github.com/goprobe/goprobe/elfsym"

// Positions in runtime.moduledata, in words.
const (
	moduleText = 22
	// gofunc is here in Go 1.18 and 1.19, and from 1.20 to 1.26.
	moduleOldFuncData, moduleFuncData = 38, 40
	// A later release may move it, so it is sought up to here.
	moduleLastFuncData = 48
)

// findHeader returns the address of runtime.pcHeader. A C linker may have
// merged its section into another.
func findHeader(f *elfsym.File) (uint64, bool) {
	if !IsGo(f) {
		return 0, false
	}
	size := f.PointerSize()
	for _, name := range []string{".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"} {
		s := f.Section(name)
		if s == nil {
			continue
		}
		data := f.Data(s.Addr, s.Size)
		for at := 0; at+8+8*size <= len(data); at += size {
			h := data[at:]
			if magic := order.Uint32(h); (magic == magic118 || magic == magic120) &&
				h[4] == 0 && h[5] == 0 && (h[6] == 1 || h[6] == 4) && int(h[7]) == size {
				return s.Addr + uint64(at), true
			}
		}
	}
	return 0, false
}

// findModule returns the address of the moduledata, which starts with pointers
// to the header and to the table of names.
func findModule(f *elfsym.File, header, names uint64) uint64 {
	if s := f.Section(".go.module"); s != nil {
		return s.Addr
	}
	s := f.Section(".noptrdata")
	if s == nil {
		return 0
	}
	size := f.PointerSize()
	data := f.Data(s.Addr, s.Size)
	for at := 0; at+2*size <= len(data); at += size {
		if readWord(data[at:], size) == header && readWord(data[at+size:], size) == names {
			return s.Addr + uint64(at)
		}
	}
	return 0
}

func (t *Table) moduleWord(i int) uint64 {
	word, _ := t.file.Pointer(t.module + uint64(i*t.file.PointerSize()))
	return word
}

// findFuncData returns moduledata.gofunc, from which inline trees are
// addressed: the word that makes sense of the first few trees. The words before it
// are not tried, since they point to tables that can pass for trees.
func (t *Table) findFuncData() uint64 {
	const samples = 32
	var sample []Func
	for i := 0; i < t.count && len(sample) < samples; i++ {
		if _, ok := t.Func(i).inlineTree(); ok {
			sample = append(sample, t.Func(i))
		}
	}
	first := moduleFuncData
	if t.old {
		first = moduleOldFuncData
	}
	for i := first; i <= moduleLastFuncData && t.module != 0; i++ {
		base, fits := t.moduleWord(i), true
		for _, fn := range sample {
			name, parent, ok := fn.call(fn.treeData(base), 0)
			fits = fits && ok && uint64(name) < uint64(len(t.names)) && (name == 0 || t.names[name-1] == 0) && parent < fn.End
		}
		if fits {
			return base
		}
	}
	return 0
}
