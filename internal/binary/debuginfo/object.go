package debuginfo

import (
	"cmp"
	"slices"
	"sort"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/binary/dwarfbuf"
)

type sectionID int

const (
	secInfo sectionID = iota
	secTypes
	secAbbrev
	secStr
	secStrOffsets
	secLineStr
	secLine
	secAddr
	secAranges
	secRanges
	secRnglists
	secLoc
	secLoclists
	numSections
)

var sectionNames = [numSections]string{
	".debug_info", ".debug_types", ".debug_abbrev", ".debug_str", ".debug_str_offsets", ".debug_line_str", ".debug_line",
	".debug_addr", ".debug_aranges", ".debug_ranges", ".debug_rnglists", ".debug_loc", ".debug_loclists",
}

// object is one file of DWARF: the main one, dwz's, a .dwo or a .dwp.
type object struct {
	d        *Data
	file     *elfsym.File
	suffix   string // of its sections' names
	sections [numSections][]byte
	loaded   [numSections]bool
	// units has those of .debug_info first, in order of offset; info is those alone.
	units, info []*unit
	// byID finds a type unit by its signature, and a split unit by its id.
	byID          map[uint64]*unit
	abbrevs       map[abbrevKey]*abbrevTable
	abbrevsParsed int    // entries and their attributes
	links         *bool  // see linksUnits
	large         *large // nil for most files
}

func (d *Data) newObject(f *elfsym.File, suffix string) *object {
	o := &object{d: d, file: f, suffix: suffix, byID: map[uint64]*unit{}, abbrevs: map[abbrevKey]*abbrevTable{}}
	d.objects = append(d.objects, o)
	if o.inflate(); d.outOfMemory() {
		return o
	}
	o.readUnits(o.section(secInfo), secInfo)
	o.info = o.units
	// A .dwo file has a section of its own for each type unit.
	first := f.Section(sectionNames[secInfo] + suffix)
	for _, s := range f.ELF.Sections {
		for _, id := range [...]sectionID{secInfo, secTypes} {
			if s == first || s.Name != sectionNames[id]+suffix {
				continue
			}
			data, err := f.Contents(s)
			if err != nil {
				d.fail(err)
			}
			o.readUnits(data, id)
		}
	}
	return o
}

func (o *object) section(id sectionID) []byte {
	if !o.loaded[id] {
		data, err := o.file.SectionData(sectionNames[id] + o.suffix)
		if err != nil {
			o.d.fail(err)
		}
		o.sections[id], o.loaded[id] = data, true
	}
	return o.sections[id]
}

func (o *object) readUnits(data []byte, id sectionID) {
	for b := dwarfbuf.At(data, 0); b.Len() > 0 && o.d.err == nil; {
		if u := o.readUnit(data, &b, id); u != nil {
			o.units = append(o.units, u)
			o.reading(len(u.data[u.offset:]))
		}
	}
}

// unitHolding returns the unit that holds an offset of .debug_info, or nil.
func (o *object) unitHolding(offset uint64) *unit {
	i := sort.Search(len(o.info), func(i int) bool { return uint64(len(o.info[i].data)) > offset })
	if i == len(o.info) {
		return nil
	}
	return o.info[i]
}

// allUnits returns every unit of every file, with split units in place of
// their skeletons.
func (d *Data) allUnits() []*unit {
	units := make([]*unit, 0, len(d.main.units))
	seen := map[*object]bool{d.main: true}
	var others []*object
	for _, u := range d.main.units {
		u = u.full()
		units = append(units, u)
		if !seen[u.obj] {
			seen[u.obj] = true
			others = append(others, u.obj)
		}
	}
	for _, o := range others {
		for _, u := range o.units {
			if u.isType() {
				units = append(units, u)
			}
		}
	}
	if d.alt != nil {
		units = append(units, d.alt.units...)
	}
	return units
}

// unitSpan is one range of a compilation unit's code.
type unitSpan struct {
	Range
	unit *unit
}

// unitAt returns the unit whose code holds addr, or nil.
func (d *Data) unitAt(addr uint64) *unit {
	if d.spans == nil {
		d.readSpans()
	}
	i := sort.Search(len(d.spans), func(i int) bool { return d.spans[i].High > addr })
	if i == len(d.spans) || !d.spans[i].contains(addr) {
		return nil
	}
	return d.spans[i].unit.full()
}

// readSpans takes the units' ranges from .debug_aranges, and from the units
// themselves where that has none, as with clang and Go.
func (d *Data) readSpans() {
	spans := d.readAranges()
	listed := map[*unit]bool{}
	for _, s := range spans {
		listed[s.unit] = true
	}
	for _, u := range d.main.info {
		if !listed[u] && !u.isType() {
			for _, r := range u.root().ranges() {
				spans = append(spans, unitSpan{r, u})
			}
		}
	}
	// Every unit that defined a C++ inline function claims the one copy that
	// the linker kept, which is the first unit's.
	slices.SortFunc(spans, func(a, b unitSpan) int {
		return cmp.Or(cmp.Compare(a.Low, b.Low), cmp.Compare(a.unit.offset, b.unit.offset))
	})
	d.spans = make([]unitSpan, 0, len(spans))
	var covered uint64
	for _, s := range spans {
		if s.High > covered {
			s.Low, covered = max(s.Low, covered), s.High
			d.spans = append(d.spans, s)
		}
	}
}

func (d *Data) readAranges() []unitSpan {
	var spans []unitSpan
	for b := dwarfbuf.At(d.main.section(secAranges), 0); b.Len() > 0; {
		start := b.Pos()
		r, offsetSize := b.Record()
		r.Skip(2) // the version
		u := d.main.unitHolding(r.Uint(offsetSize))
		if r.Skip(2); u == nil || r.Bad() {
			d.damaged("a bad table at .debug_aranges+%#x", start)
			return nil
		}
		pair := 2 * uint64(u.addrSize)
		r.Skip(-(r.Pos() - start) % pair)
		for r.Len() >= pair {
			low := r.Uint(u.addrSize)
			if s := (Range{low, low + r.Uint(u.addrSize)}); d.isCode(s) {
				spans = append(spans, unitSpan{s, u})
			}
		}
	}
	return spans
}
