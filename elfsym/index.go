package elfsym

import (
	"cmp"
	"iter"
	"slices"
	"sort"
	"strings"
	"sync"
)

// These are how many addresses, and names, are sought by a scan of the tables
// before an index pays.
const (
	scansBeforeSorting = 16
	scansBeforeHashing = 4
)

// symbolIndex answers for all of a file's symbol tables together.
type symbolIndex struct {
	mu     sync.Mutex
	tables []*table
	byName map[string][]Symbol
	all    []Symbol // by address, once built
	scans  int
}

// Stripped reports whether only dynamic symbols, if any, are known.
func (f *File) Stripped() bool {
	f.symbols.mu.Lock()
	defer f.symbols.mu.Unlock()
	return !slices.ContainsFunc(f.symbols.tables, func(t *table) bool { return !t.dynamic })
}

// AddSymbols makes the symbols of a separate debug file part of f's own. The
// debug file must stay open as long as f does.
func (f *File) AddSymbols(debug *File) {
	x := &f.symbols
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, t := range debug.symbols.tables {
		if !t.dynamic && !slices.Contains(x.tables, t) {
			x.tables = append(x.tables, t)
		}
	}
	x.byName, x.all = nil, nil
}

// Symbols returns every symbol, in order of address. The caller must not change
// the slice.
func (f *File) Symbols() []Symbol {
	f.symbols.mu.Lock()
	defer f.symbols.mu.Unlock()
	return f.symbols.sorted()
}

// Lookup returns the symbols called name, of every version and source file.
// Select chooses among them.
func (f *File) Lookup(name string) []Symbol {
	x := &f.symbols
	x.mu.Lock()
	defer x.mu.Unlock()
	found, ok := x.byName[name]
	if !ok {
		candidates := (*table).all
		if len(x.byName) >= scansBeforeHashing {
			candidates = func(t *table) iter.Seq[entry] { return t.byName().mayBeCalled(name) }
		}
		found = x.scanAmong(candidates, func(t *table, e entry) bool {
			rest, ok := t.suffix(e, name)
			return ok && (rest[0] == 0 || rest[0] == '@')
		})
		found = filter(found, func(s Symbol) bool { return s.Name == name })
		if x.byName == nil {
			x.byName = map[string][]Symbol{}
		}
		x.byName[name] = found
	}
	return slices.Clone(found)
}

// Containing returns the symbols whose names contain text, in order of address,
// without decoding the others.
func (f *File) Containing(text string) []Symbol {
	return f.ContainingAt(text, func(uint64) bool { return true })
}

// ContainingAt is Containing for the symbols whose addresses pass a test, which
// must not look up symbols itself.
func (f *File) ContainingAt(text string, pass func(addr uint64) bool) []Symbol {
	x := &f.symbols
	x.mu.Lock()
	defer x.mu.Unlock()
	var current *table
	var marked []bool
	return x.scan(func(t *table, e entry) bool {
		if text == "" {
			return uint64(e.name) < uint64(len(t.names)) && t.names[e.name] != 0 && pass(e.value)
		}
		if t != current {
			current, marked = t, t.namesContaining(text)
		}
		return uint64(e.name) < uint64(len(marked)) && marked[e.name] && pass(e.value)
	})
}

// SymbolAt returns the function or object that holds addr. One of unknown size
// holds only its own address. Of several aliases it returns the one that people
// know: public before local, then with the fewest leading underscores.
func (f *File) SymbolAt(addr uint64) (Symbol, bool) {
	if holders := f.SymbolsAt(addr); len(holders) > 0 {
		return holders[0], true
	}
	return Symbol{}, false
}

// SymbolsAt is SymbolAt with all the aliases, the best known first.
func (f *File) SymbolsAt(addr uint64) []Symbol {
	x := &f.symbols
	x.mu.Lock()
	defer x.mu.Unlock()
	holds := func(start, size uint64) bool { return addr >= start && addr-start < max(size, 1) }
	var near []Symbol
	if x.scans++; x.all == nil && x.scans <= scansBeforeSorting {
		near = x.scan(func(_ *table, e entry) bool { return holds(e.value, e.size) })
	} else {
		// Labels and nested symbols can stand between addr and its holder.
		const lookBack = 256
		all := x.sorted()
		end := sort.Search(len(all), func(i int) bool { return all[i].Addr > addr })
		near = all[max(end-lookBack, 0):end]
	}
	var holders []Symbol
	for i := range near {
		if s := &near[i]; holds(s.Addr, s.Size) && !s.Undefined && s.Kind != Label && s.Kind != TLS {
			if len(holders) > 0 && s.Addr > holders[0].Addr {
				holders = holders[:0]
			}
			holders = append(holders, *s)
		}
	}
	return holders
}

func (x *symbolIndex) sorted() []Symbol {
	if x.all == nil {
		x.all = x.scan(func(*table, entry) bool { return true })
	}
	return x.all
}

// scan decodes the wanted entries, orders them, and drops the second copy of
// those that are in two tables.
func (x *symbolIndex) scan(want func(*table, entry) bool) []Symbol {
	return x.scanAmong((*table).all, want)
}

func (x *symbolIndex) scanAmong(candidates func(*table) iter.Seq[entry], want func(*table, entry) bool) []Symbol {
	var found []Symbol
	for _, t := range x.tables {
		for e := range candidates(t) {
			if want(t, e) {
				found = append(found, t.symbol(e))
			}
		}
	}
	// Sorting indexes moves less memory, and keeps .dynsym's copy first.
	order := make([]int32, len(found))
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortFunc(order, func(i, j int32) int {
		if c := cmp.Compare(found[i].Addr, found[j].Addr); c != 0 {
			return c
		}
		return cmp.Or(compareAliases(&found[i], &found[j]), cmp.Compare(i, j))
	})
	symbols := make([]Symbol, 0, len(found))
	for _, i := range order {
		if s := found[i]; !repeats(symbols, &s) {
			symbols = append(symbols, s)
		}
	}
	return symbols
}

// repeats reports whether s is among the last few symbols, which is where
// sorting puts its other copy.
func repeats(symbols []Symbol, s *Symbol) bool {
	const window = 32
	for i := len(symbols) - 1; i >= max(len(symbols)-window, 0) && symbols[i].Addr == s.Addr; i-- {
		t := &symbols[i]
		if t.Name == s.Name && t.Undefined == s.Undefined && (s.Version == "" || s.Version == t.Version) {
			return true
		}
	}
	return false
}

func compareAliases(a, b *Symbol) int {
	underscores := func(s *Symbol) int { return len(s.Name) - len(strings.TrimLeft(s.Name, "_")) }
	return cmp.Or(
		falseFirst(a.Local, b.Local),
		falseFirst(a.Size == 0, b.Size == 0),
		cmp.Compare(underscores(a), underscores(b)),
		cmp.Compare(len(a.Name), len(b.Name)),
		strings.Compare(a.Name, b.Name),
	)
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	default:
		return -1
	}
}
