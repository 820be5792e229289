package compile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/binary/memlimit"
	"github.com/goprobe/goprobe/internal/binary/pclntab"
)

// search gathers the bodies that answer a query best, from the Go function
// table, the symbol tables and DWARF.
type search struct {
	*Binary
	query  *query
	best   rank
	bodies []*body
	// gaps say what the search could not see.
	gaps []string
}

// search returns every body that a query means, in order of address.
func (b *Binary) search(q *query) (bodies []*body, gaps []string) {
	if q.glob == nil && q.text == everything {
		return nil, nil // nothing is called that, and finding so would read every name
	}
	s := &search{Binary: b, query: q}
	s.goFunctions()
	// Go's table is complete for Go, and its DWARF is slow to inflate.
	if s.best < whole || q.glob != nil {
		s.symbols()
		if s.hasCDebugInfo() && !s.foundIFunc() {
			s.debugInfo()
		}
	}
	if s.exceeded != nil {
		return nil, []string{s.exceeded.Error()}
	}
	sortStable(s.bodies, func(b *body) uint64 { return b.entry })
	return s.bodies, s.gaps
}

// sortStable is slices.SortStableFunc by a key, which is far quicker on long lists.
func sortStable[T any, K cmp.Ordered](all []T, key func(T) K) {
	type keyed struct {
		key   K
		index int
	}
	order := make([]keyed, len(all))
	for i, x := range all {
		order[i] = keyed{key(x), i}
	}
	slices.SortFunc(order, func(x, y keyed) int { return cmp.Or(cmp.Compare(x.key, y.key), x.index-y.index) })
	unsorted := slices.Clone(all)
	for i, k := range order {
		all[i] = unsorted[k.index]
	}
}

// offer keeps a body if its name matches at least as well as any so far.
func (s *search) offer(b *body) bool {
	r, title := s.query.match(b.name)
	return s.keep(b, r, title)
}

func (s *search) keep(b *body, r rank, title string) bool {
	if r == noMatch || r < s.best || !s.elf.IsCode(b.entry) || !s.hasRoom() {
		return false
	}
	if r > s.best {
		s.best, s.bodies = r, nil
	}
	b.title = title
	s.bodies = append(s.bodies, b)
	return true
}

// hasRoom looks now and then whether there is memory to go on with so many bodies.
func (s *search) hasRoom() bool {
	const every, bytesEach = 8192, 512
	if n := uint64(len(s.bodies)) + 1; n%every == 0 && s.exceeded == nil {
		if err := memlimit.Check(n*bytesEach, 0); err != nil {
			s.exceeded = fmt.Errorf("%s: the list of functions is %w", s.Name(), err)
		}
	}
	return s.exceeded == nil
}

func (s *search) goFunctions() {
	table, err := s.goTable()
	if err != nil {
		if !errors.Is(err, pclntab.ErrNone) {
			s.gaps = append(s.gaps, err.Error())
		}
		return
	}
	matches := func(symbol []byte) bool {
		if may := s.query.mayMatch(symbol); !may || s.query.text == everything {
			return may
		}
		r, _ := s.query.match(goName(string(symbol)))
		return r != noMatch
	}
	for i := range table.Len() {
		if f := table.Func(i); matches(f.Name()) && f.HasLines() {
			s.offer(s.goBody(f))
		}
	}
	copies, ok := table.InlinedCopies(matches)
	if !ok {
		s.gaps = append(s.gaps, "the table of inlined Go calls was not found, so no inlined copy is covered")
	}
	for _, c := range copies {
		s.offer(goCopyBody(c))
	}
}

func goCopyBody(c pclntab.Inlined) *body {
	return &body{name: goName(c.Name), entry: c.Ranges[0].Start, inlined: true, goFunc: &c.Host, goCopy: &c}
}

func (b *Binary) goBody(f pclntab.Func) *body {
	return &body{name: goName(string(f.Name())), entry: f.Entry, goFunc: &f}
}

// symbolBody returns the body that a function symbol names.
func (b *Binary) symbolBody(symbol elfsym.Symbol) *body {
	var found *body
	if f := b.goFuncAt(symbol.Addr); f != nil && f.Entry == symbol.Addr {
		found = b.goBody(*f)
	} else if found = (&body{name: b.nameOf(symbol), entry: symbol.Addr}); pclntab.IsGo(b.elf) && strings.Contains(found.name.linked, ".") {
		found.name = goName(symbol.Name) // from before Go 1.18
	}
	found.symbol = symbol
	return found
}

func (s *search) symbols() {
	_, _ = s.debugFile() // for its symbols; debugInfo reports a failure
	// A glob has Go's functions from Go's table, and decoding their symbols too is slow.
	isNew := func(addr uint64) bool {
		if s.query.glob == nil {
			return true
		}
		f := s.goFuncAt(addr)
		return s.elf.IsCode(addr) && (f == nil || f.Entry != addr)
	}
	for _, symbol := range s.elf.ContainingAt(s.query.needle, isNew) {
		// A label is hand-written code that lacks .type, or just a mark.
		isFunc := symbol.Kind == elfsym.Func || symbol.Kind == elfsym.IFunc
		if symbol.Undefined || !isFunc && (symbol.Kind != elfsym.Label || symbol.Name != s.query.text) {
			continue
		}
		b := s.symbolBody(symbol)
		switch {
		case symbol.Name == s.query.text && symbol.Name != b.name.linked: // f.part.0 or f.abi0, by its full name
			s.keep(b, whole, symbol.Name)
		case b.goFunc == nil && !b.name.isCold():
			s.offer(b)
		}
	}
}

// foundIFunc reports whether the name is an IFUNC's, which is never inlined. The
// versions that a compiler makes for one may be.
func (s *search) foundIFunc() bool {
	return s.query.glob == nil && slices.ContainsFunc(s.bodies, func(b *body) bool {
		return b.symbol.Kind == elfsym.IFunc && !b.symbol.OldVersion && s.resolvers()[b.name.linked] == nil
	})
}

// hasCDebugInfo reports whether DWARF may know functions that Go's table does not.
func (s *search) hasCDebugInfo() bool {
	if _, err := s.goTable(); err != nil {
		return true
	}
	isGoName := strings.Contains(s.query.text, ".")
	return !isGoName && s.elf.ELF.Section(".eh_frame") != nil
}

func (s *search) debugInfo() {
	data, err := s.dwarf()
	if err == nil {
		err = s.addDebugInfo(data)
		s.gaps = append(s.gaps, data.Gaps()...)
	}
	if errors.Is(err, memlimit.ErrExceeded) {
		s.exceeded = fmt.Errorf("%s: %w", s.Name(), err)
	} else if err != nil && !errors.Is(err, debuginfo.ErrNoDWARF) {
		s.gaps = append(s.gaps, "no inlined copy is covered, for want of debug information: "+err.Error())
	}
}

func (s *search) addDebugInfo(data *debuginfo.Data) error {
	functions, err := s.candidates(data)
	if err != nil {
		return err
	}
	atEntry := map[uint64][]*body{}
	for _, b := range s.bodies {
		atEntry[b.entry] = append(atEntry[b.entry], b)
	}
	for _, f := range functions {
		if f.Language != debuginfo.Go {
			s.addFunction(f, atEntry[f.Entry])
		}
	}
	return s.addAliases(data)
}

func (s *search) candidates(data *debuginfo.Data) ([]*debuginfo.Function, error) {
	// The manglings and DWARF each spell a Rust closure in their own way.
	if s.query.glob == nil && !strings.HasSuffix(s.query.text, "}") {
		return data.Functions(s.query.leaf())
	}
	return data.MatchFunctions(func(name string) bool {
		// DWARF has {impl#0} where a Rust symbol has the type and the trait.
		return strings.Contains(name, s.query.needle) || strings.Contains(name, "{impl#")
	})
}

// addFunction attaches f to the symbols at its entry, or else offers it alone.
func (s *search) addFunction(f *debuginfo.Function, symbols []*body) {
	n, attached := dwarfName(f), false
	for _, b := range symbols {
		if !f.Inlined() && b.dwarf == nil && b.name.plain() == n.plain() {
			b.dwarf, attached = f, true
		}
	}
	if r, title := s.query.match(n); !attached && r != noMatch {
		s.keep(s.dwarfBody(f, n), r, title)
	}
}

func (b *Binary) dwarfBody(f *debuginfo.Function, n name) *body {
	found := &body{name: n, entry: f.Entry, inlined: f.Inlined(), dwarf: f}
	if f.Inlined() {
		return found
	}
	if symbol, ok := b.elf.SymbolAt(f.Entry); ok && symbol.Addr == f.Entry {
		found.symbol = symbol
		found.name.suffix = b.nameOf(symbol).suffix
	}
	return found
}

// addAliases describes the symbols that DWARF knows by another name, as it knows
// malloc by __libc_malloc, and adds those functions' other copies.
func (s *search) addAliases(data *debuginfo.Data) error {
	aliases := map[string][]*body{}
	for _, b := range s.bodies {
		if b.dwarf != nil || b.goFunc != nil || b.symbol.Kind == elfsym.IFunc {
			continue
		}
		f, err := data.FunctionAt(b.entry)
		if err != nil {
			return err
		}
		if f == nil || f.Outermost().Entry != b.entry {
			continue
		}
		if b.dwarf = foldedOr(data, f.Outermost(), b.name); b.dwarf.Folded {
			continue
		}
		isLiteral := b.name.suffix != "" && b.title == b.symbol.Name
		if !isLiteral && b.dwarf.Language != debuginfo.Assembly {
			aliases[b.dwarf.Name] = append(aliases[b.dwarf.Name], b)
		}
	}
	copies, err := functionsCalled(data, aliases)
	for _, c := range copies {
		for _, alias := range aliases[c.Name] {
			if (c.Inlined() || c.Entry != alias.entry) && c.Decl() == alias.dwarf.Decl() && c.LinkageName == alias.dwarf.LinkageName {
				s.keep(s.dwarfBody(c, alias.name), s.best, alias.title)
			}
		}
	}
	return err
}

// foldedOr returns the description of a symbol whose code DWARF gives to twin. That
// is twin itself, unless the symbol is another function that was folded into it.
func foldedOr(data *debuginfo.Data, twin *debuginfo.Function, n name) *debuginfo.Function {
	if twin.LinkageName == n.linked || twin.Name == n.linked || strings.HasSuffix(twin.Name, "::"+n.linked) {
		return twin
	}
	if own := data.FoldedInto(twin, n.linked); own != nil {
		return own
	}
	if twin.Language == debuginfo.Rust { // which has no aliases
		return twin.Borrowed()
	}
	return twin
}

// functionsCalled looks up a few names one by one, and many in a single pass.
func functionsCalled(data *debuginfo.Data, names map[string][]*body) ([]*debuginfo.Function, error) {
	const few = 8
	if len(names) > few {
		return data.MatchFunctions(func(name string) bool { return names[name] != nil })
	}
	var all []*debuginfo.Function
	for _, name := range slices.Sorted(maps.Keys(names)) {
		found, err := data.Functions(name)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

// describe finds the DWARF of a Go body, which the search left alone.
func (b *Binary) describe(found *body, addr uint64) {
	if found.dwarf != nil || found.goFunc == nil {
		return
	}
	data, err := b.dwarf()
	if err != nil {
		return
	}
	f, _ := data.FunctionAt(addr)
	for ; f != nil; f = f.Caller {
		if f.Inlined() == found.inlined && goName(f.Name).plain() == found.name.plain() {
			found.dwarf = f
			return
		}
	}
}
