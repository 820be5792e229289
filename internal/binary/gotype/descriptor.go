package gotype

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"strings"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
)

// Descriptor is one type, as Type in Go's internal/abi lays it out.
type Descriptor struct {
	table *Table
	// Addr is what an interface holds to say that it has this type.
	Addr uint64
}

// The bits of TFlag, and of a name's first byte.
const (
	flagUncommon = 1 << 0
	flagStar     = 1 << 1
	flagNamed    = 1 << 2
	// flagDirect is in the byte of the kind before Go 1.26.
	flagDirect   = 1 << 5
	nameEmbedded = 1 << 3
)

// maxNesting bounds the unnamed types within one, which only damage makes endless.
const maxNesting = 8

func (d Descriptor) flags() uint64    { return d.table.number(d.Addr+2*d.table.word+4, 1) }
func (d Descriptor) kindByte() uint64 { return d.table.number(d.Addr+2*d.table.word+7, 1) }
func (d Descriptor) size() int64      { return int64(d.table.number(d.Addr, d.table.word)) }

// extra returns the address of a word of what follows the part common to all kinds.
func (d Descriptor) extra(i uint64) uint64 { return d.Addr + 16 + (4+i)*d.table.word }

func (d Descriptor) linked(i uint64) Descriptor {
	return Descriptor{d.table, d.table.pointer(d.extra(i))}
}

// Kind is Invalid for what is not a descriptor.
func (d Descriptor) Kind() reflect.Kind {
	if kind := reflect.Kind(d.kindByte() & 31); kind <= reflect.UnsafePointer && d.size() >= 0 {
		return kind
	}
	return reflect.Invalid
}

// IsDirect reports whether an interface holds the value itself, and not its address.
func (d Descriptor) IsDirect() bool { return (d.flags()|d.kindByte())&flagDirect != 0 }

// IsNamed reports whether the type was declared.
func (d Descriptor) IsNamed() bool { return d.flags()&flagNamed != 0 }

func (d Descriptor) hasElem() bool {
	kind := d.Kind()
	return kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Array || kind == reflect.Chan || kind == reflect.Map
}

// Elem returns the element of a pointer, slice, array, channel or map.
func (d Descriptor) Elem() Descriptor {
	if d.Kind() == reflect.Map {
		return d.linked(1)
	}
	return d.linked(0)
}

// Group returns the bucket or the group of slots in which a map keeps its entries.
func (d Descriptor) Group() Descriptor { return d.linked(2) }

func (d Descriptor) length() int64 { return int64(d.table.number(d.extra(2), d.table.word)) }

// name reads a byte of flags, a varint and that much text.
func (t *Table) name(addr uint64) string {
	length, n := binary.Uvarint(t.bytes(addr+1, min(4, t.End-addr-1)))
	return string(t.bytes(addr+1+uint64(max(n, 0)), length))
}

func (t *Table) nameAt(offsetAddr uint64) string {
	if offset := t.number(offsetAddr, 4); offset != 0 {
		return t.name(t.Start + offset)
	}
	return ""
}

// ShortName is the name as %T prints it.
func (d Descriptor) ShortName() string {
	name := d.table.nameAt(d.Addr + 4*d.table.word + 8)
	if d.flags()&flagStar != 0 {
		return strings.TrimPrefix(name, "*")
	}
	return name
}

// Name is the name with whole import paths, as DWARF has it.
func (d Descriptor) Name() string { return d.spell(maxNesting) }

func (d Descriptor) spell(depth int) string {
	switch kind := d.Kind(); {
	case d.IsNamed() && d.flags()&flagUncommon != 0:
		short := d.ShortName()
		if path, dot := d.table.nameAt(d.uncommon()), strings.IndexByte(short, '.'); path != "" && dot >= 0 {
			return path + short[dot:]
		}
		return short
	case depth == 0:
	case kind == reflect.Pointer:
		return "*" + d.Elem().spell(depth-1)
	case kind == reflect.Slice:
		return "[]" + d.Elem().spell(depth-1)
	case kind == reflect.Array:
		return fmt.Sprintf("[%d]%s", d.length(), d.Elem().spell(depth-1))
	case kind == reflect.Map:
		return "map[" + d.linked(0).spell(depth-1) + "]" + d.Elem().spell(depth-1)
	}
	return d.ShortName()
}

// uncommon returns the address of the import path and the list of methods.
func (d Descriptor) uncommon() uint64 {
	switch d.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Func:
		return d.extra(1)
	case reflect.Chan:
		return d.extra(2)
	case reflect.Array:
		return d.extra(3)
	case reflect.Struct, reflect.Interface:
		return d.extra(4)
	case reflect.Map:
		if group := d.Group(); group.Kind() == reflect.Struct && len(group.list(3*d.table.word)) == 2 {
			return d.extra(8) // a Swiss table: control bytes and slots
		}
		return d.extra(4) + 8
	default:
		return d.extra(0)
	}
}

// list returns the address of each field of a struct, or method of an interface.
func (d Descriptor) list(size uint64) []uint64 {
	if count := d.table.number(d.extra(2), d.table.word); count > 0 {
		return d.table.row(d.table.pointer(d.extra(1)), count, size)
	}
	return nil
}

func (t *Table) row(first, count, size uint64) (addrs []uint64) {
	if count < uint64(len(t.data)) && t.bytes(first, count*size) != nil {
		for i := range count {
			addrs = append(addrs, first+i*size)
		}
	}
	return addrs
}

// Methods returns the names of the methods that a type has, or an interface asks for.
func (d Descriptor) Methods() (names []string) {
	var methods []uint64
	if t := d.table; d.Kind() == reflect.Interface {
		methods = d.list(8)
	} else if d.flags()&flagUncommon != 0 {
		at := d.uncommon()
		methods = t.row(at+t.number(at+8, 4), t.number(at+4, 2), 16)
	}
	for _, method := range methods {
		names = append(names, d.table.nameAt(method))
	}
	return names
}

// fits reports whether DWARF's type has this one's size and last name.
func (d Descriptor) fits(t *debuginfo.Type) bool {
	last := func(name string) string { return name[strings.LastIndexAny(name, "./")+1:] }
	sameName := !d.IsNamed() || strings.HasPrefix(last(t.Name), last(d.ShortName()))
	return sameName && (t.GoKind == 0 || reflect.Kind(t.GoKind) == d.Kind()) && (t.Size() == d.size() || d.Kind() == reflect.Func)
}
