package rust

import (
	"slices"
	"strings"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
)

// recognisers has the standard library's types by their last name, since modules
// move between releases. Each goes by the members that it then finds.
var recognisers = map[string]func(*probe) lang.Contents{
	"Rc": counted, "Arc": counted, "NonNull": nonNull,
	"Cell": cell, "RefCell": cell, "UnsafeCell": cell, "Mutex": cell, "RwLock": cell,
	"PathBuf": ownedText, "OsString": ownedText, "CString": ownedText, "Cow": cow,
	"Path": borrowedText, "OsStr": borrowedText, "CStr": borrowedText,
	"HashMap": hashTable, "HashSet": hashTable, "BTreeMap": bTree, "BTreeSet": bTree, "VecDeque": deque,
}

// Contents recognises the standard library's types, and trait objects.
func (Language) Contents(f *lang.Frame, o lang.Object) lang.Contents {
	t := o.Type.Underlying()
	if t.Kind != debuginfo.Struct {
		return lang.Contents{}
	}
	p := &probe{Frame: f, o: o, name: standardName(t)}
	recognise := recognisers[p.name]
	if _, ok := f.Only(o, "vtable"); ok && len(t.Members()) == 2 && t.Members()[0].Name == "pointer" {
		recognise = traitObject
	} else if strings.HasPrefix(p.name, "Atomic") {
		recognise = cell
	}
	if recognise == nil {
		return lang.Contents{}
	}
	c := recognise(p)
	switch c.Owned = !strings.HasPrefix(t.Name, "&"); {
	case p.unknown:
		return lang.Contents{}
	case p.cause == "":
	case c.Container != nil:
		c.Container = &lang.Container{Key: c.Container.Key, Elem: c.Container.Elem, Cause: p.cause}
	case c.Sequence != nil:
		c.Sequence.Cause = p.cause
	default:
		c.Show = func(lang.DeepShaper) ir.Value { return lang.Unavailable(p.cause) }
	}
	return c
}

// standardName returns the last name of a type of the standard library, or of
// the one behind a reference that carries a length. It is "" for any other.
func standardName(t *debuginfo.Type) string {
	name := t.Underlying().Name
	for _, pointer := range []string{"&mut ", "&", "*const ", "*mut ", "alloc::boxed::Box<"} {
		name = strings.TrimPrefix(name, pointer)
	}
	name = name[:strings.IndexAny(name+"<", "<,>")]
	if crate, _, _ := strings.Cut(name, "::"); crate != "std" && crate != "core" && crate != "alloc" {
		return ""
	}
	return name[strings.LastIndexByte(name, ':')+1:]
}

// probe looks into one object. It keeps its first failure, so that a recogniser
// need not test each step.
type probe struct {
	*lang.Frame
	o    lang.Object
	name string
	// unknown is set once the layout is not the one expected, and cause once a
	// part of it cannot be read.
	unknown bool
	cause   string
}

var void = &debuginfo.Type{Kind: debuginfo.Void}

// find returns the member of o that has one of some names. A variant is read
// whether or not the enum holds it.
func find(o lang.Object, names ...string) (lang.Object, bool) {
	if o.Type != void {
		for _, m := range lang.AllMembers(o.Type.Underlying()) {
			if slices.Contains(names, m.Name) {
				return o.As(o.Plus(m.BitOffset), m.Type), true
			}
		}
	}
	return lang.Object{Type: void}, false
}

// in follows a path of members that the layout must have.
func (p *probe) in(o lang.Object, path ...string) lang.Object {
	for _, name := range path {
		var ok bool
		if o, ok = find(o, name); !ok {
			p.unknown = true
		}
	}
	return o
}

// unwrap goes down through the members of some names, for as long as there is one.
func unwrap(o lang.Object, names ...string) lang.Object {
	for range lang.MaxNesting {
		inner, ok := find(o, names...)
		if !ok {
			break
		}
		o = inner
	}
	return o
}

func (p *probe) read(x *ir.Expr, cause string) *ir.Expr {
	if cause != "" {
		p.cause = cause
		return ir.Const(0)
	}
	return x
}

// number reads an integer or a pointer, through the types that only wrap one.
func (p *probe) number(o lang.Object) *ir.Expr {
	o = unwrap(o, "pointer", "__0")
	if p.unknown = p.unknown || !lang.IsInteger(o.Type.Underlying()); p.unknown {
		return ir.Const(0)
	}
	return p.read(o.Bits(8*o.Type.Size(), false))
}

// target returns the type that a pointer leads to.
func (p *probe) target(o lang.Object) *debuginfo.Type {
	t := unwrap(o, "pointer").Type.Underlying()
	if p.unknown = p.unknown || t.Kind != debuginfo.Pointer; p.unknown {
		return void
	}
	return t.Elem()
}

// argument returns one of a generic type's arguments, whose size is known.
func (p *probe) argument(t *debuginfo.Type, i int) *debuginfo.Type {
	if p.unknown = p.unknown || len(t.TemplateArgs()) <= i || t.TemplateArgs()[i].Size() < 0; p.unknown {
		return void
	}
	return t.TemplateArgs()[i]
}

func at(addr *ir.Expr, t *debuginfo.Type) lang.Object {
	return lang.Object{Place: lang.Pointee(addr, ""), Type: t}
}
