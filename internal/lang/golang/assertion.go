package golang

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/binary/gotype"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
)

// IsInterface reports whether a type is an interface.
func IsInterface(t *debuginfo.Type) bool { return isInterface(t.Underlying()) }

// Assert returns what an interface holds, which is unreadable unless its type has that name.
func Assert(f *lang.Frame, o lang.Object, name string) (lang.Object, error) {
	types, err := f.GoTypes()
	if err != nil {
		return o, err
	}
	found := types.Named(name)
	switch {
	case len(found) == 0:
		return o, fmt.Errorf("%s has no type %s that an interface could hold", f.Name, name)
	case slices.ContainsFunc(found, func(d gotype.Descriptor) bool { return d.Addr != found[0].Addr }):
		var names []string
		for _, d := range found {
			names = append(names, d.Name())
		}
		return o, fmt.Errorf("%s has %d types called %s: %s", f.Name, len(found), name, strings.Join(names, ", "))
	case found[0].Kind() == reflect.Interface:
		return o, fmt.Errorf("%s is an interface, and only a concrete type can be asserted", name)
	}
	d := found[0]
	i, cause := readInterface(f, o)
	if cause != "" {
		return o.As(lang.Pointee(nil, cause), d.Type()), nil
	}
	data := ir.Check(ir.And(i.first, ir.Apply(ir.OpEq, i.typ, ir.Addr(d.Addr))), i.data, "it holds no "+d.ShortName())
	if d.IsDirect() {
		return o.As(lang.Place{Location: lang.ValueOf(data)}, d.Type()), nil
	}
	return o.As(lang.Pointee(data, ""), d.Type()), nil
}
