package debuginfo

import (
	"debug/dwarf"
	"slices"
	"strings"

	"github.com/goprobe/goprobe/internal/ir"
)

// Variable is a parameter, a local or a global.
type Variable struct {
	// Name is qualified for a global: "ns::T::count", "main.counter".
	Name        string
	LinkageName string
	Language    Language
	Type        *Type
	// Param marks a parameter, and Result one that is a result in Go.
	Param, Result bool
	// Artificial marks what the compiler declared, such as "this".
	Artificial bool
	// External marks a global that other units can see.
	External bool
	// Captured marks a variable that a closure took from the function around it.
	// ClosureOffset is where the closure keeps it, which Go says from 1.23 on.
	Captured      bool
	ClosureOffset int64
	// Escaped marks a Go variable that lives on the heap: the entry is "&name".
	Escaped bool

	entry entry
	// owner is the body that a parameter or local belongs to.
	owner *Function
	// clashes marks a local that cannot be told from a namesake in its block.
	clashes bool
}

func (d *Data) newVariable(e entry, owner *Function) *Variable {
	v := &Variable{
		entry: e, owner: owner, Language: e.language(), LinkageName: e.linkageName().String(),
		Param:      e.tag() == dwarf.TagFormalParameter,
		Artificial: e.inherited(dwarf.AttrArtificial).flag(),
		External:   e.inherited(dwarf.AttrExternal).flag(),
	}
	if owner == nil {
		v.Name = e.qualifiedName(v.Language)
	} else {
		v.Name, v.Language = e.inherited(dwarf.AttrName).String(), owner.Language
	}
	v.Type = d.typeOf(e.inherited(dwarf.AttrType).entry(), v.Language)
	if v.Language == Go {
		v.ClosureOffset = int64(e.attr(attrGoClosureOffset).n)
		v.Result = e.inherited(dwarf.AttrVarParam).flag()
		if v.Name, v.Escaped = strings.CutPrefix(v.Name, "&"); v.Escaped {
			v.Type = v.Type.Underlying().Elem()
		}
	}
	return v
}

// Decl returns where the variable is declared.
func (v *Variable) Decl() Position { return v.entry.decl() }

// UnitName returns the main source file of v's compilation unit.
func (v *Variable) UnitName() string { return v.entry.unitName() }

// Static returns the location of a global or a static local. For a variable
// that is only declared, it is Unavailable and Declaration is true.
func (v *Variable) Static() Location { return v.locate(nil) }

// Declaration reports whether v is defined elsewhere, as in a library.
func (v *Variable) Declaration() bool {
	// gcc gives no location for a thread-local on arm64, but its symbol has one.
	return !v.entry.hasValue() && (v.entry.has(dwarf.AttrDeclaration) || v.External)
}

func (e entry) hasValue() bool {
	return e.has(dwarf.AttrLocation) || e.inherited(dwarf.AttrConstValue).ok()
}

func isVariable(a *abbrev) bool { return a.tag == dwarf.TagVariable || a.tag == dwarf.TagMember }

// isGlobal reports whether a variable's entry lies outside every function.
func (e entry) isGlobal() bool {
	parent := e.declaration().parent()
	return !parent.ok() || !isFunction(parent.abbrev)
}

// Globals returns the definitions of the globals called name, which is matched
// as by Functions. If there is none it returns one declaration, if any.
func (d *Data) Globals(name string) ([]*Variable, error) {
	var defined, declared []*Variable
	seen := map[string]bool{}
	for _, e := range d.search(newQuery(name), "variable", isVariable) {
		if !e.isGlobal() {
			continue
		}
		v := d.newVariable(e, nil)
		switch l := v.Static(); {
		case l.Kind == Unavailable:
			declared = append(declared, v)
		case !seen[v.Name+l.identity()]:
			seen[v.Name+l.identity()] = true
			defined = append(defined, v)
		}
	}
	if len(defined) > 0 {
		return checked(d, defined)
	}
	// Prefer a declaration that knows the length of its array.
	i := max(0, slices.IndexFunc(declared, func(v *Variable) bool { return v.Type.Size() >= 0 }))
	return checked(d, declared[i:min(i+1, len(declared))])
}

// GlobalAt returns the global or static local that starts at addr, or nil.
// The name of its symbol, which may be empty, speeds the search.
func (d *Data) GlobalAt(addr uint64, symbol string) (*Variable, error) {
	var address wordSet
	address.add(uint32(addr))
	units, _ := partition(d.allUnits(), func(u *unit) bool { return address.occursIn(u.body()) })
	v := d.globalIn(units, addr)
	if v == nil && address.occursIn(d.main.section(secAddr)) {
		// The address is given by index, so the units themselves do not hold it.
		named, others := []*unit(nil), d.allUnits()
		if symbol != "" {
			named, others = d.unitsNaming(newQuery(symbol), isVariable)
		}
		v = d.globalIn(append(named, others...), addr)
	}
	return checked(d, v)
}

func (d *Data) globalIn(units []*unit, addr uint64) *Variable {
	var empty *Variable // one of size 0 shares its address with the next
	for _, u := range units {
		for e := range u.entries(func(a *abbrev) bool { return a.tag == dwarf.TagVariable && a.has(dwarf.AttrLocation) }) {
			location := e.attr(dwarf.AttrLocation)
			if !isStatic(location.data) {
				continue
			}
			l := (&evaluator{unit: u}).location(location.data)
			if l.Kind != Memory || l.X.Op != ir.OpAddr || uint64(l.X.N) != addr {
				continue
			}
			v := d.newVariable(e, nil)
			if v.Type.Size() != 0 && v.Type.Kind != Void {
				return v
			}
			empty = v
		}
	}
	return empty
}
