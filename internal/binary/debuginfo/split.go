package debuginfo

import (
	"debug/dwarf"
	"fmt"

	"github.com/goprobe/goprobe/internal/binary/dwarfbuf"
)

const splitSuffix = ".dwo"

// full returns the unit that has u's entries: its split unit, or u itself.
func (u *unit) full() *unit {
	if u.split != nil {
		return u.split
	}
	u.split = u
	// Before DWARF 5 only the root entry marks a skeleton, and only a file
	// with skeletons has .debug_addr.
	if u.kind != unitSkeleton && (u.version >= 5 || u.obj.file.Section(sectionNames[secAddr]) == nil) {
		return u
	}
	root := u.root()
	name := root.attr(dwarf.AttrDwoName).or(root.attr(attrGNUDwoName))
	if !name.ok() {
		return u
	}
	if u.version < 5 {
		u.id = root.attr(attrGNUDwoID).n
	}
	d := u.obj.d
	if split := d.findSplit(u, name.String()); split != nil && split.skeleton == nil {
		u.split, split.skeleton, split.base = split, u, u.base
	} else {
		d.gaps = append(d.gaps, fmt.Sprintf("the split DWARF file %q is missing, or is from another build", name.String()))
	}
	return u.split
}

func (d *Data) findSplit(skeleton *unit, name string) *unit {
	if dwp := d.openPackage(); dwp != nil && dwp.byID[skeleton.id] != nil {
		return dwp.byID[skeleton.id]
	}
	if d.options.Split == nil {
		return nil
	}
	for f := range d.options.Split(skeleton.rootString(dwarf.AttrCompDir), name) {
		d.opened = append(d.opened, f)
		for _, u := range d.newObject(f, splitSuffix).units {
			if u.version < 5 && !u.isType() {
				u.id = u.root().attr(attrGNUDwoID).n
			}
			if u.id == skeleton.id {
				return u
			}
		}
	}
	return nil
}

func (d *Data) openPackage() *object {
	if d.triedDWP || d.options.Package == nil {
		return d.dwp
	}
	d.triedDWP = true
	// Without a package, full reports each unit that has no .dwo file either.
	if f, err := d.options.Package(); err == nil && f != nil {
		d.opened = append(d.opened, f)
		d.dwp = d.newObject(f, splitSuffix)
		d.dwp.readPackageIndex(".debug_cu_index")
		d.dwp.readPackageIndex(".debug_tu_index")
	}
	return d.dwp
}

// packageColumns gives, for each version of the index, the section that a
// column's number stands for.
var packageColumns = map[uint64]map[uint64]sectionID{
	2: {1: secInfo, 2: secTypes, 3: secAbbrev, 4: secLine, 5: secLoc, 6: secStrOffsets},
	5: {1: secInfo, 3: secAbbrev, 4: secLine, 5: secLoclists, 6: secStrOffsets, 8: secRnglists},
}

// readPackageIndex gives each unit of a .dwp file its share of the other
// sections (DWARF 5, section 7.3.5).
func (o *object) readPackageIndex(name string) {
	data, err := o.file.SectionData(name)
	if err != nil {
		o.d.fail(err)
	}
	if len(data) == 0 {
		return
	}
	b := dwarfbuf.At(data, 0)
	meanings, columns, rows, slots := packageColumns[b.Uint(4)], b.Uint(4), b.Uint(4), b.Uint(4)
	ids, rowNumbers := dwarfbuf.At(b.Bytes(8*slots), 0), dwarfbuf.At(b.Bytes(4*slots), 0)
	heading, offsets, sizes := b.Bytes(4*columns), b.Bytes(4*columns*rows), b.Bytes(4*columns*rows)
	if b.Bad() || meanings == nil || columns > 16 {
		o.d.damaged("a bad header in %s", name)
		return
	}
	cell := func(table []byte, i uint64) uint64 {
		b := dwarfbuf.At(table, 4*i)
		return b.Uint(4)
	}
	for range slots {
		id, row := ids.Uint(8), rowNumbers.Uint(4)
		if row == 0 {
			continue
		}
		u, parts := o.byID[id], map[sectionID][]byte{}
		for c := range columns {
			section, known := meanings[cell(heading, c)]
			offset, size := cell(offsets, (row-1)*columns+c), cell(sizes, (row-1)*columns+c)
			switch {
			case section == secInfo && known:
				u = o.unitHolding(offset)
			case known:
				part := dwarfbuf.At(o.section(section), offset)
				parts[section] = part.Bytes(size)
			}
		}
		if u != nil {
			u.parts, o.byID[id] = parts, u
		}
	}
}
