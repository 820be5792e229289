package cpp

import (
	"slices"
	"strings"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
)

// recognisers has each template of libstdc++ and libc++ by its name. The name
// only says what to look for: each goes by the members that it then finds.
var recognisers = map[string]func(*probe) lang.Contents{
	"unique_ptr": uniquePointer, "shared_ptr": sharedPointer,
	"optional": optional, "variant": variant, "atomic": atomic,
	"basic_string": text, "basic_string_view": textView, "vector": vector, "array": array, "span": span, "deque": deque,
	"list": list, "forward_list": forwardList,
	"map": tree, "multimap": tree, "set": tree, "multiset": tree,
	"unordered_map": hashTable, "unordered_multimap": hashTable, "unordered_set": hashTable, "unordered_multiset": hashTable,
}

// Contents recognises the standard library's types, and classes with virtual functions.
func (Language) Contents(f *lang.Frame, o lang.Object) lang.Contents {
	t := o.Type.Underlying()
	if seq := wideString(f, o, t); seq != nil {
		seq.Text = true
		return lang.Contents{Sequence: seq, Owned: seq.Owned}
	}
	if t.Kind != debuginfo.Struct || t.Incomplete() {
		return lang.Contents{}
	}
	p := &probe{Frame: f, o: o, template: template(t)}
	recognise := recognisers[p.template]
	if recognise == nil {
		return lang.Contents{Actual: actual(f, t)}
	}
	c := recognise(p)
	if p.unknown {
		return lang.Contents{}
	}
	if c.Owned = true; p.cause != "" && c.Container != nil {
		c.Container = &lang.Container{Key: c.Container.Key, Elem: c.Container.Elem, Cause: p.cause}
	} else if p.cause != "" && c.Sequence != nil {
		c.Sequence.Cause = p.cause
	} else if p.cause != "" {
		c.Show = func(lang.DeepShaper) ir.Value { return lang.Unavailable(p.cause) }
		if c.Held != nil {
			c.Held = new(c.Held.As(lang.Pointee(nil, p.cause), c.Held.Type))
		}
		if c.Length != nil {
			c.Length = ir.Fail(p.cause)
		}
	}
	return c
}

// template returns the name of the standard template that t is of, or "".
func template(t *debuginfo.Type) string {
	name, _, _ := strings.Cut(t.Underlying().Name, "<")
	name, standard := strings.CutPrefix(name, "std::")
	for _, inline := range []string{"__cxx11::", "__1::", "__2::"} {
		name = strings.TrimPrefix(name, inline)
	}
	if !standard {
		return ""
	}
	return name
}

// probe looks into one object. It keeps its first failure, so that a recogniser
// need not test each step.
type probe struct {
	*lang.Frame
	o        lang.Object
	template string
	// unknown is set once the layout is not the one expected, and cause once a
	// part of it cannot be read.
	unknown bool
	cause   string
}

var void = &debuginfo.Type{Kind: debuginfo.Void}

// find returns the nearest member of o with one of some names, through the
// wrappers that it holds by value. A compressed pair stands for its first half.
func (p *probe) find(o lang.Object, names ...string) (lang.Object, bool) {
	const deepest = 16
	for level, depth := []lang.Object{o}, 0; depth <= deepest; depth++ {
		var next []lang.Object
		for _, owner := range level {
			if owner.Type == void {
				continue
			}
			for _, m := range owner.Type.Underlying().Members() {
				if m.Static || m.Virtual {
					continue
				}
				part := p.Part(owner, &m)
				if slices.Contains(names, m.Name) && template(m.Type) == "__compressed_pair" {
					return p.find(p.Part(part, &m.Type.Underlying().Members()[0]), "__value_")
				} else if slices.Contains(names, m.Name) {
					return part, true
				}
				// What the library wraps is the program's, whose names mean nothing here.
				if t := m.Type.Underlying(); lang.IsRecord(t) && (t.Name == "" || strings.HasPrefix(template(t), "_") || template(t) == "tuple") {
					next = append(next, part)
				}
			}
		}
		level = next
	}
	return lang.Object{Type: void}, false
}

func (p *probe) has(names ...string) bool {
	_, ok := p.find(p.o, names...)
	return ok
}

// in is find for a member that the layout must have.
func (p *probe) in(o lang.Object, names ...string) lang.Object {
	part, ok := p.find(o, names...)
	p.unknown = p.unknown || !ok
	return part
}

func (p *probe) member(names ...string) lang.Object { return p.in(p.o, names...) }

func (p *probe) read(x *ir.Expr, cause string) *ir.Expr {
	if cause != "" {
		p.cause = cause
		return ir.Const(0)
	}
	return x
}

// number reads a member that is an integer or a pointer.
func (p *probe) number(o lang.Object) *ir.Expr {
	if p.unknown = p.unknown || !lang.IsInteger(o.Type.Underlying()); p.unknown {
		return ir.Const(0)
	}
	if o.Width > 0 {
		return p.read(o.Bits(o.Width, false))
	}
	return p.read(o.Bits(8*o.Type.Size(), false))
}

func (p *probe) address(o lang.Object) *ir.Expr {
	addr, ok := o.Address(1)
	if !ok {
		return p.read(nil, "it is not in memory")
	}
	return addr
}

// target returns the type that a pointer member leads to, whose size is known.
func (p *probe) target(o lang.Object) *debuginfo.Type {
	t := o.Type.Underlying()
	if p.unknown = p.unknown || t.Kind != debuginfo.Pointer || t.Elem().Size() <= 0; p.unknown {
		return void
	}
	return t.Elem()
}

// at returns the object of a type at an address.
func at(addr *ir.Expr, t *debuginfo.Type) lang.Object {
	return lang.Object{Place: lang.Pointee(addr, ""), Type: t}
}

// node returns the type of the container's nodes. Its pointers are to their base
// class, so only its allocator names the whole.
func (p *probe) node(templates ...string) *debuginfo.Type {
	const most = 400
	seen := map[*debuginfo.Type]bool{}
	for queue := []*debuginfo.Type{p.o.Type}; len(queue) > 0 && len(seen) < most; queue = queue[1:] {
		t := queue[0].Underlying()
		name := template(t)
		if slices.Contains(templates, name) && !t.Incomplete() {
			return t
		}
		stem, _, _ := strings.Cut(t.Name, "<")
		allocates := strings.HasSuffix(stem, "allocator")
		if seen[t] || !lang.IsRecord(t) || len(seen) > 0 && !allocates && !strings.HasPrefix(name, "_") {
			continue
		}
		if seen[t] = true; allocates {
			queue = append(queue, t.TemplateArgs()...)
		}
		for _, m := range t.Members() {
			queue = append(queue, m.Type)
		}
	}
	p.unknown = true
	return void
}
