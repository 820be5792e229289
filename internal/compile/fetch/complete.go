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
	var names []string
	for _, v := range vars {
		if v.Readable {
			names = append(names, v.Name)
		}
	}
	if strings.HasPrefix(partial, "$") {
		names = append(names, "$comm", "$params", "$locals", "$vars", "$stack", "$arg1", "$pid", "$tid", "$cpu", "$caller")
		if site.IsReturn() {
			names = append(names, "$latency", "$results")
		}
		if site.Language == debuginfo.Go {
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
	if o = f.Referent(o); o.Type.Underlying().Kind == debuginfo.Pointer {
		o = f.Follow(o)
	}
	_, names := f.Search(o, "?")
	for i := range names {
		names[i] = stem + names[i]
	}
	return names
}
