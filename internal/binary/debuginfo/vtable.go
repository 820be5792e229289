package debuginfo

import (
	"debug/dwarf"
	"strings"

	"github.com/goprobe/goprobe/internal/ir"
)

// Vtable is the table of a Rust type's methods for one trait.
type Vtable struct {
	Addr uint64
	// Name is as in "<app::Circle as app::Shape>::{vtable}".
	Name string
	Type *Type
}

// Vtables returns those that rustc describes, as variables whose type names the
// one that they are for. One address may serve several types.
func (d *Data) Vtables() ([]Vtable, error) {
	var all []Vtable
	for _, u := range d.allUnits() {
		if !u.root().ok() || u.language != Rust {
			continue
		}
		for e := range u.entries(func(a *abbrev) bool {
			return a.tag == dwarf.TagVariable && a.has(dwarf.AttrLocation) && !a.has(dwarf.AttrDeclLine)
		}) {
			name, typ := e.attr(dwarf.AttrName).String(), e.attr(dwarf.AttrType).entry()
			if !strings.HasSuffix(name, "::{vtable}") || !typ.has(dwarf.AttrContainingType) {
				continue
			}
			if at := d.newVariable(e, nil).Static(); at.Kind == Memory && at.X.Op == ir.OpAddr {
				all = append(all, Vtable{uint64(at.X.N), name, d.typeOf(typ.attr(dwarf.AttrContainingType).entry(), Rust)})
			}
		}
	}
	return checked(d, all)
}
