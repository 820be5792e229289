package fetch

import (
	"strings"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/probespec"
)

// SymbolNames returns the data symbols, each after its @, if partial starts one.
func (b *Binary) SymbolNames(partial string) []string {
	if !strings.HasPrefix(partial, "@") {
		return nil
	}
	f := b.newRequest(&probespec.Spec{}).newFrame(&Site{})
	_, _ = f.DWARF() // only for the symbols that a debug file adds
	var names []string
	for _, name := range f.dataNames(true) {
		names = append(names, "@"+spell(name))
	}
	return names
}

// Completions returns values that partial may be the start of, at a site that
// has vars: those, the builtins, and the members after a dot or an arrow.
func (b *Binary) Completions(site Site, vars []Variable, partial string) []string {
	f := b.newRequest(&probespec.Spec{}).newFrame(&site)
	// The last operand starts after a bracket or an operator, and a type after a colon.
	start := strings.LastIndexAny(partial, "([:,+*&| ") + 1
	names := f.operandCompletions(vars, partial[start:])
	if strings.HasSuffix(partial[:start], ":") && strings.Count(partial, "[") == strings.Count(partial, "]") {
		names = strings.Fields("string hex symbol char u8 u16 u32 u64 s8 s16 s32 s64 x8 x16 x32 x64 f32 f64")
	}
	for i := range names {
		names[i] = partial[:start] + names[i]
	}
	if start > 0 { // those are parts of the whole, as in (*p).x and ns::x
		names = append(names, f.operandCompletions(vars, partial)...)
	}
	return names
}

func (f *frame) operandCompletions(vars []Variable, partial string) []string {
	var names []string
	if strings.HasPrefix(partial, "le") {
		names = append(names, "len(")
	}
	for _, v := range vars {
		if v.Readable {
			names = append(names, v.Name)
		}
	}
	if strings.HasPrefix(partial, "$") {
		names = append(names, "$comm", "$params", "$locals", "$vars", "$stack", "$arg1", "$pid", "$tid", "$cpu", "$caller")
		if f.IsReturn() {
			names = append(names, "$latency", "$results")
		}
		if f.Language == debuginfo.Go {
			names = append(names, "$goid")
		}
	}
	return append(names, f.memberCompletions(partial[:strings.LastIndexAny(partial, ".>")+1])...)
}

// memberCompletions returns stem, such as "p->", followed by each member.
func (f *frame) memberCompletions(stem string) []string {
	spec, err := probespec.Parse("f " + strings.TrimSuffix(strings.TrimSuffix(stem, "->"), "."))
	if err != nil || len(spec.Args) != 1 {
		return nil
	}
	o, err := f.eval(spec.Args[0].Value, true)
	if err != nil || o.Type == nil {
		return nil
	}
	if o = f.Referent(o); f.Of(o.Type.Underlying().Language).FollowsPointers() {
		o = f.owner(o, "?")
	} else {
		o, _ = f.inside(o)
	}
	_, names := f.Search(o, "?")
	for i := range names {
		names[i] = stem + names[i]
	}
	return names
}
