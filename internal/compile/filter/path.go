package filter

import (
	"fmt"
	"slices"
	"strings"

	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/probespec"
)

// scope resolves the names in a text against the arguments of one site.
type scope struct {
	text string
	args []ir.Arg
	// known is the arguments' names at every site, for hints.
	known []string
}

// target is a value that a name leads to.
type target struct {
	path  []int
	value *ir.Value
	// isTypeName marks text in which a * is a pointer, not a misplaced glob.
	isTypeName bool
}

// fault is why a part of the text does not bind at a site.
type fault struct {
	err *probespec.Error
	// absent is set if the site merely lacks the name, which says less than
	// any other fault does.
	absent bool
}

func (s *scope) faultf(at probespec.Span, format string, args ...any) *fault {
	return &fault{err: &probespec.Error{Text: s.text, Span: at, Msg: fmt.Sprintf(format, args...)}}
}

func (f *fault) hint(format string, args ...any) *fault {
	f.err.Hints = append(f.err.Hints, fmt.Sprintf(format, args...))
	return f
}

// choices adds hints for a word that is not among names.
func (f *fault) choices(word, noun string, names []string) *fault {
	const most = 20
	f.err = f.err.Suggest("", word, names)
	if len(names) > most {
		names = append(names[:most:most], "...")
	}
	if len(names) > 0 {
		return f.hint("the %s are: %s", noun, strings.Join(names, " "))
	}
	return f
}

// resolve finds a value by its name, or by the text that the spec has for it,
// and then through members and indexes.
func (s *scope) resolve(v probespec.Value) (target, *fault) {
	if t, ok := s.arg(v.String()); ok {
		return t, nil
	}
	switch v := v.(type) {
	case *probespec.Variable:
		for _, reading := range v.Name.Readings() {
			if t, ok := s.arg(reading.Root.Text); ok {
				return s.members(t, reading.Members...)
			}
		}
	case *probespec.Member:
		t, f := s.resolve(v.X)
		if f != nil {
			return t, f
		}
		return s.members(t, v.Name)
	case *probespec.Index:
		t, f := s.resolve(v.X)
		if f != nil {
			return t, f
		}
		return s.element(t, v)
	}
	f := s.faultf(v.Pos(), "the probe reads no value named %s", v).choices(v.String(), "values", s.known)
	f.absent = true
	return target{}, f.hint("only what the spec reads can be named here: add it to the spec")
}

func (s *scope) arg(name string) (target, bool) {
	i := slices.IndexFunc(s.args, func(a ir.Arg) bool { return a.Name == name })
	if i < 0 {
		i = slices.IndexFunc(s.args, func(a ir.Arg) bool { return a.Source == name })
	}
	if i < 0 {
		return target{}, false
	}
	return target{path: []int{i}, value: &s.args[i].Value}, true
}

func (s *scope) members(t target, names ...probespec.Name) (target, *fault) {
	for _, name := range names {
		if t.value.Kind == ir.Unavailable {
			break
		}
		i := slices.IndexFunc(t.value.Fields, func(f ir.Field) bool { return f.Name == name.Text })
		if i >= 0 {
			t = t.field(i)
			continue
		}
		f := s.faultf(name.Span, "%s has no member %q", describe(t.value), name.Text)
		if t.value.Kind == ir.Hex {
			return t, f.hint("pointers are not followed here: read the member in the spec, and use its name")
		}
		return t, f.choices(name.Text, "members", fieldNames(t.value))
	}
	return t, nil
}

func (s *scope) element(t target, index *probespec.Index) (target, *fault) {
	switch {
	case t.value.Kind == ir.Unavailable:
		return t, nil
	case t.value.Kind != ir.List:
		return t, s.faultf(index.Span, "%s is %s, not an array", index.X, describe(t.value))
	case index.N < 0 || index.N >= int64(t.value.Parts()):
		return t, s.faultf(index.Span, "the probe reads %d elements of %s, so none has the index %d", t.value.Parts(), index.X, index.N)
	}
	return t.field(int(index.N)), nil
}

func (t target) kept() ir.Kept { return ir.Kept{Path: t.path, Unit: t.value.Unit} }

func (t target) field(i int) target {
	return target{path: append(slices.Clone(t.path), i), value: t.value.Part(i)}
}

// dynamicType returns the string that a Go interface shows as, which lies in
// cases that have no name.
func (t target) dynamicType() (target, bool) {
	for i, f := range t.value.Fields {
		if t.value.Kind != ir.Choice || f.Name != "" {
			continue
		}
		inner := t.field(i)
		if inner.value.IsString() {
			inner.isTypeName = true
			return inner, true
		}
		if name, ok := inner.dynamicType(); ok {
			return name, true
		}
	}
	return target{}, false
}

func fieldNames(v *ir.Value) []string {
	var names []string
	for _, f := range v.Fields {
		if f.Name != "" {
			names = append(names, f.Name)
		}
	}
	return names
}

// describe names the type of v for a message.
func describe(v *ir.Value) string {
	noun := "an integer"
	switch {
	case v.IsString() || v.Kind == ir.Label:
		noun = "a string"
	case v.Kind == ir.Float:
		noun = "a float"
	case v.Kind == ir.Struct:
		noun = "a struct"
	case v.Kind == ir.List:
		noun = "an array"
	case v.Kind == ir.Choice:
		noun = "a variant"
	}
	if v.TypeName != "" {
		return fmt.Sprintf("%s (%s)", noun, v.TypeName)
	}
	return noun
}
