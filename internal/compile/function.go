package compile

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/probespec"
)

// function is what a user means by one name: all the bodies of a source
// function, with its overloads and instances.
type function struct {
	title  string
	bodies []*body
	// qualifier is the file or version that tells it from its namesakes. If
	// nothing does, byAddress is set.
	qualifier string
	byAddress bool
	notes     []string
}

// point returns a point that means this function alone.
func (f *function) point() probespec.Point {
	if f.byAddress {
		return probespec.Point{Kind: probespec.AtAddress, Address: f.bodies[0].entry}
	}
	return probespec.Point{Name: spell(f.title), File: spell(f.qualifier)}
}

// spell returns a name in the form that parses back to it.
func spell(text string) probespec.Name {
	if isOrdinary(text) {
		return probespec.Name{Text: text}
	}
	spec, err := probespec.Parse(text)
	return probespec.Name{Text: text, Quoted: err != nil || spec.Point.Name.Text != text || spec.Point.Name.Quoted}
}

// isOrdinary spares most names the parser: those like f and net/http.(*conn).serve.
func isOrdinary(text string) bool {
	open := false
	for i, c := range []byte(text) {
		switch {
		case 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || c == '_':
		case i == 0:
			return false
		case '0' <= c && c <= '9' || c == '.' || c == '/' || c == '-' || c == '*':
		case c == '(' && !open || c == ')' && open:
			open = !open
		default:
			return false
		}
	}
	return !open
}

// functions sorts bodies into functions, by title and then by origin. A
// qualifier narrows them to a symbol version or a source file first.
func functions(bodies []*body, qualifier string) []*function {
	var byTitle [][]*body
	places := map[string]int{}
	for _, b := range bodies {
		i, ok := places[b.title]
		if !ok {
			i, places[b.title], byTitle = len(byTitle), len(byTitle), append(byTitle, nil)
		}
		byTitle[i] = append(byTitle[i], b)
	}
	slices.SortFunc(byTitle, func(x, y []*body) int { return strings.Compare(x[0].title, y[0].title) })
	var found []*function
	for _, same := range byTitle {
		namesakes := splitByOrigin(same[0].title, qualify(withoutRepeats(same), qualifier))
		for _, f := range namesakes {
			if len(namesakes) > 1 {
				f.qualifier = f.distinction(namesakes)
				f.byAddress = f.qualifier == ""
			} else {
				f.qualifier = qualifier
			}
		}
		found = append(found, namesakes...)
	}
	return found
}

// withoutRepeats drops a body that was reached twice, as through an alias.
func withoutRepeats(bodies []*body) []*body {
	if len(bodies) == 1 {
		return bodies
	}
	type key struct {
		entry, caller uint64
		depth         int
		callSite      debuginfo.Position
		version       string
	}
	seen := map[key]bool{}
	return keep(bodies, func(b *body) bool {
		k := key{entry: b.entry, version: b.symbol.Version}
		switch {
		case b.goCopy != nil:
			k.caller = b.goCopy.Mark
		case b.inlined:
			k.caller, k.callSite = b.dwarf.Caller.Entry, b.dwarf.CallSite()
			for f := b.dwarf; f != nil; f = f.Caller {
				k.depth++
			}
		}
		repeat := seen[k]
		seen[k] = true
		return !repeat
	})
}

// qualify keeps the bodies of a version or of a source file. With no qualifier
// it drops old versions, unless there are no others.
func qualify(bodies []*body, qualifier string) []*body {
	if qualifier == "" {
		old := keep(bodies, func(b *body) bool { return b.symbol.OldVersion })
		current := keep(bodies, func(b *body) bool { return !b.symbol.OldVersion && b.symbol.Version != "" })
		if len(current) == 0 {
			return bodies
		}
		// .symtab may hold an old version a second time, as a plain local.
		return keep(bodies, func(b *body) bool {
			return slices.Contains(current, b) || b.inlined || !slices.ContainsFunc(old, func(o *body) bool { return o.entry == b.entry })
		})
	}
	versioned := keep(bodies, func(b *body) bool {
		return b.symbol.Version != "" && len(elfsym.Select([]elfsym.Symbol{b.symbol}, qualifier)) > 0
	})
	if len(versioned) > 0 {
		origin := versioned[0].declared()
		return keep(bodies, func(b *body) bool {
			return slices.Contains(versioned, b) || b.symbol.Version == "" && origin.Line > 0 && b.declared() == origin
		})
	}
	return keep(bodies, func(b *body) bool {
		return slices.ContainsFunc(b.files(), func(file string) bool { return inFile(file, qualifier) })
	})
}

// files returns the source files that can follow a body's name after an @.
func (b *body) files() []string {
	files := []string{b.declared().File}
	if b.dwarf != nil {
		files = append(files, b.dwarf.UnitName())
	}
	return slices.DeleteFunc(append(files, b.symbol.File), func(file string) bool { return file == "" })
}

// inFile reports whether given is a path's last components. The symbol table
// may have only a base name.
func inFile(file, given string) bool {
	given = path.Clean(given)
	return file == given || strings.HasSuffix(path.Clean(file), "/"+given)
}

// splitByOrigin parts bodies that only share a name: statics of different files.
func splitByOrigin(title string, bodies []*body) []*function {
	if len(bodies) == 1 || slices.ContainsFunc(bodies, func(b *body) bool { return b.name.versioned }) {
		return []*function{{title: title, bodies: bodies}} // not every version has DWARF
	}
	var found []*function
	byOrigin, signatures, clash := map[string]*function{}, map[string]string{}, false
	for _, b := range bodies {
		origin := b.origin(bodies)
		if first, ok := signatures[b.name.String()]; ok && first != origin {
			clash = true
		}
		signatures[b.name.String()] = origin
		if byOrigin[origin] == nil {
			byOrigin[origin] = &function{title: title}
			found = append(found, byOrigin[origin])
		}
		byOrigin[origin].bodies = append(byOrigin[origin].bodies, b)
	}
	if !clash && len(found) > 1 { // overloads, wherever they are written
		return []*function{{title: title, bodies: bodies}}
	}
	return withoutHeaderWrappers(found)
}

// origin tells one source function from another of its name.
func (b *body) origin(namesakes []*body) string {
	switch {
	case b.name.language == debuginfo.Go || b.name.language == debuginfo.Rust:
		return "" // their paths are unique
	case b.dwarf != nil && b.dwarf.Decl().File != "":
		return path.Clean(b.dwarf.Decl().File)
	case b.name.suffix != "":
		// A clone belongs to the static of its file, or else to the global.
		for _, other := range namesakes {
			if other.name.suffix == "" && !other.inlined && other.symbol.File == b.symbol.File {
				return other.origin(nil)
			}
		}
		for _, other := range namesakes {
			if other.name.suffix == "" && !other.inlined && other.symbol.File == "" {
				return other.origin(nil)
			}
		}
		return b.symbol.File
	case !b.symbol.Local:
		return ""
	case b.name.language == debuginfo.CPlusPlus: // the variants of a constructor are one function
		return b.symbol.File
	default: // the table has only base names
		return b.symbol.File + hex(b.entry)
	}
}

// withoutHeaderWrappers lets an exported function hide the inline namesakes
// that headers declare for it, as _FORTIFY_SOURCE's do: they go on to call it.
func withoutHeaderWrappers(namesakes []*function) []*function {
	exported := slices.IndexFunc(namesakes, func(f *function) bool {
		return slices.ContainsFunc(f.bodies, func(b *body) bool { return b.symbol.Name != "" && !b.symbol.Local })
	})
	if exported < 0 {
		return namesakes
	}
	winner := namesakes[exported]
	return keep(namesakes, func(f *function) bool {
		file := f.bodies[0].declared().File
		if f == winner || path.Ext(file) != ".h" || slices.ContainsFunc(f.bodies, func(b *body) bool { return !b.inlined }) {
			return true
		}
		winner.notef("%s has an inline function of the same name, which is not probed; %s@%s means that one", file, f.title, path.Base(file))
		return false
	})
}

// distinction returns the shortest qualifier that none of the other namesakes
// answers to, or "".
func (f *function) distinction(namesakes []*function) string {
	first := f.bodies[0]
	options := []string{first.symbol.Version}
	for _, file := range first.files() {
		parts := strings.Split(path.Clean(file), "/")
		for i := range parts {
			options = append(options, strings.Join(parts[len(parts)-1-i:], "/"))
		}
	}
	options = keep(options, func(option string) bool {
		return option != "" && !slices.ContainsFunc(namesakes, func(other *function) bool {
			return other != f && len(qualify(other.bodies, option)) > 0
		})
	})
	if len(options) == 0 {
		return ""
	}
	return slices.MinFunc(options, func(a, b string) int { return cmp.Compare(strings.Count(a, "/"), strings.Count(b, "/")) })
}

// keep returns the elements that pass, in a new slice.
func keep[T any](all []T, pass func(T) bool) []T {
	var kept []T
	for _, x := range all {
		if pass(x) {
			kept = append(kept, x)
		}
	}
	return kept
}
