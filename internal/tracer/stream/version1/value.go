package version1

import (
	"slices"

	"github.com/goprobe/goprobe/probespec"
)

// site, field and value are the parts of a stored probe that a filter looks at.
type site struct{ Args []field }

type field struct {
	Name, Source string
	Match        []uint64
	Value        value
}

type value struct {
	Kind, Text string
	Size       int
	Enum       []struct {
		Name  string
		Value int64
	}
	Fields []field
}

func (v *value) is(kinds ...string) bool { return slices.Contains(kinds, v.Kind) }

func (v *value) isString() bool { return v.is("cstring", "string", "comm") }

func (v *value) isInteger() bool {
	return v.is("signed", "unsigned", "hex", "bool", "char", "latency", "delta")
}

// target is a value of a site, and the way to it. Nil is none.
type target struct {
	*value
	path  []int
	outer *target
}

func (t *target) field(i int) *target {
	switch {
	case t == nil || t.is("unavailable"):
		return t
	case i < 0 || i >= len(t.Fields):
		return nil
	}
	return &target{&t.Fields[i].Value, append(slices.Clone(t.path), i), t}
}

func (t *target) member(name string) *target {
	if t == nil {
		return nil
	}
	return t.field(slices.IndexFunc(t.Fields, func(f field) bool { return f.Name == name }))
}

// typeName returns the string that a Go interface shows as.
func (t *target) typeName() *target {
	for i, f := range t.Fields {
		if !t.is("choice") || f.Name != "" {
			continue
		}
		if inner := t.field(i); inner.isString() {
			return inner
		} else if name := inner.typeName(); name != nil {
			return name
		}
	}
	return nil
}

func (s site) named(o probespec.Operand) *target {
	if o.Kind != probespec.OperandValue || o.Value == nil {
		return nil
	}
	return s.resolve(o.Value)
}

func (s site) resolve(v probespec.Value) *target {
	if t := s.arg(v.String()); t != nil {
		return t
	}
	switch v := v.(type) {
	case *probespec.Variable:
		for _, reading := range v.Name.Readings() {
			if t := s.arg(reading.Root.Text); t != nil {
				for _, name := range reading.Members {
					t = t.member(name.Text)
				}
				return t
			}
		}
	case *probespec.Member:
		return s.resolve(v.X).member(v.Name.Text)
	case *probespec.Index:
		if t := s.resolve(v.X); t != nil && t.is("list", "unavailable") {
			return t.field(int(v.N))
		}
	}
	return nil
}

func (s site) arg(name string) *target {
	all := &target{value: &value{Fields: s.Args}}
	if t := all.member(name); t != nil {
		return t
	}
	return all.field(slices.IndexFunc(s.Args, func(f field) bool { return f.Source == name }))
}
