package debuginfo

import (
	"debug/dwarf"
	"math"
	"slices"
	"strings"

	"github.com/goprobe/goprobe/internal/arch"
)

// Scope is what a function can see just before one instruction runs.
type Scope struct {
	Func *Function
	Addr uint64

	// view picks among the statements that start at Addr. gcc numbers them,
	// and a variable can have another value at each.
	view uint64
	// line is the line that is about to run, if that is known.
	line      int
	variables []*Variable
}

const lastView = math.MaxUint32

// ScopeAt returns f's scope at addr. Several lines can start at one address,
// each with its own values: line says which is meant, and 0 means the entry of
// f if addr is that, and otherwise the last.
func (f *Function) ScopeAt(addr uint64, line int) *Scope {
	s := &Scope{Func: f, Addr: addr, view: lastView, line: line}
	if addr == f.Entry && (!f.Inlined() || f.entry.has(attrGNUEntryView)) {
		s.view = uint64(f.entryView())
	}
	if line != 0 {
		rows := f.entry.unit.lineTable().rowsIn(Range{addr, addr + 1})
		if i := slices.IndexFunc(rows, func(r row) bool { return int(r.line) == line && r.is(rowStatement) && f.startedBy(&r) }); i >= 0 {
			s.view = uint64(rows[i].view)
		}
	}
	return s
}

// Variables returns the parameters and then the locals in scope, outermost
// first, without those that are shadowed.
func (s *Scope) Variables() []*Variable {
	if s.variables != nil {
		return slices.Clone(s.variables)
	}
	all := s.appendLocals(s.Func.Params(), s.Func.entry, 0)
	s.variables = []*Variable{}
	index := map[string]int{}
	for _, v := range all {
		i, shadows := index[v.Name]
		switch {
		case v.Name == "" || !v.Param && v.Language == Go && s.isAhead(v):
		case !shadows:
			index[v.Name] = len(s.variables)
			s.variables = append(s.variables, v)
		case !v.Param && !s.isAhead(v):
			v.Param, v.Result = v.Escaped && s.variables[i].Param, v.Escaped && s.variables[i].Result
			s.variables[i] = v
		}
	}
	return slices.Clone(s.variables)
}

// isAhead reports whether the declaration of a local has yet to run.
func (s *Scope) isAhead(v *Variable) bool {
	if v.Param || v.Captured || v.owner != s.Func {
		return false
	}
	if s.line == 0 && s.atStart() {
		return true
	}
	decl := v.Decl()
	if decl.Line == 0 || decl.File != "" && decl.File != s.Func.Decl().File {
		return false
	}
	if s.line != 0 {
		return decl.Line >= s.line
	}
	here := s.Func.lineAt(s.Addr)
	return here.Line != 0 && here.File == s.Func.Decl().File && decl.Line > here.Line
}

// atStart reports whether none of the function's statements has run. In
// optimised code that takes no line table, which may be compressed.
func (s *Scope) atStart() bool {
	f := s.Func
	if f.Language == Go && !f.Inlined() {
		return s.Addr <= f.d.arch.GoEntry(arch.Code{Addr: f.Entry, Bytes: f.d.bin.Data(f.Entry, f.Ranges[0].High-f.Entry)})
	}
	return s.Addr == f.Entry || s.Addr == f.BodyStart()
}

// appendLocals adds the variables of a block, and of the blocks in it that
// hold the scope's address.
func (s *Scope) appendLocals(vars []*Variable, block entry, depth int) []*Variable {
	var locals, inner []entry
	present := map[entry]bool{}
	for e := range block.children() {
		switch e.tag() {
		case dwarf.TagVariable:
			locals, present[e.origin()] = append(locals, e), true
		case dwarf.TagLexDwarfBlock:
			if s.isInside(e) {
				inner = append(inner, e)
			}
		}
	}
	// A copy leaves out its statics, and may leave out what was optimised away.
	if origin := block.origin(); origin != block {
		for e := range origin.children() {
			if e.tag() == dwarf.TagVariable && !present[e] {
				locals = append(locals, e)
			}
		}
	}
	first := len(vars)
	for _, e := range locals {
		if !e.has(dwarf.AttrDeclaration) {
			v := s.Func.d.newVariable(e, s.Func)
			v.Captured = depth == 0 && s.Func.captures(v)
			vars = append(vars, v)
		}
	}
	if s.Func.Language == Go {
		orderNamesakes(vars[first:])
	}
	for _, e := range inner {
		if depth < maxNesting {
			vars = s.appendLocals(vars, e, depth+1)
		}
	}
	return vars
}

func (s *Scope) isInside(block entry) bool {
	if !block.abbrev.hasCode() {
		// gcc wraps a copy's own variables in such a block. Any other has no code left.
		origin := block.origin()
		return origin == block || origin.tag() != dwarf.TagLexDwarfBlock
	}
	return anyContains(block.ranges(), s.Addr)
}

// Local returns the one of Variables that is called name, or nil.
func (s *Scope) Local(name string) *Variable {
	vars := s.Variables()
	if i := slices.IndexFunc(vars, func(v *Variable) bool { return v.Name == name }); i >= 0 {
		return vars[i]
	}
	return nil
}

// Lookup returns the variable that name means here: a local, a parameter, or a
// global of this unit, searching the enclosing namespaces. Otherwise it is nil,
// and Data.Globals is the next place to look.
func (s *Scope) Lookup(name string) *Variable {
	if v := s.Local(name); v != nil {
		return v
	}
	q := newQuery(name)
	for _, qualified := range slices.Compact(s.qualify(name)) {
		q := q
		if s.Func.Language == Go {
			q = newQuery(qualified)
		}
		for _, v := range s.unitGlobals(q.mayMatch) {
			if withoutAnonymous(v.Name) == qualified {
				return s.Func.d.definition(v)
			}
		}
	}
	return nil
}

// qualify returns what name may stand for in the function, innermost first.
func (s *Scope) qualify(name string) []string {
	switch f := s.Func; f.Language {
	case Go:
		return []string{GoPackage(f.Name) + "." + name, f.entry.origin().unit.rootString(dwarf.AttrName) + "." + name, name}
	case C:
		return []string{name}
	default:
		var names []string
		for scopes := f.entry.qualifiers(); len(scopes) > 0; scopes = scopes[:len(scopes)-1] {
			names = append(names, withoutAnonymous(strings.Join(scopes, "::")+"::"+name))
		}
		return append(names, name)
	}
}

// definition returns the entry that has v's place, which is in another unit if
// v is declared extern or the program was optimised at link time.
func (d *Data) definition(v *Variable) *Variable {
	if v.entry.hasValue() {
		return v
	}
	globals, _ := d.Globals(v.Name) // after an error, Locate reports it
	for _, g := range globals {
		if g.entry.declaration() == v.entry.declaration() || v.External && g.External && g.Name == v.Name {
			return g
		}
	}
	return v
}

// UnitGlobals returns the globals that the scope's unit defines or declares.
func (s *Scope) UnitGlobals() []*Variable { return s.unitGlobals(func(entry) bool { return true }) }

func (s *Scope) unitGlobals(test func(entry) bool) []*Variable {
	// The origin's unit is the source file's; dwz may have moved it elsewhere.
	units := []*unit{s.Func.entry.origin().unit}
	if own := s.Func.entry.unit; units[0].root().tag() != dwarf.TagCompileUnit {
		units = append(units, own)
	}
	var vars []*Variable
	index := map[string]int{}
	for _, u := range units {
		for e := range u.entries(isVariable) {
			if !test(e) || !e.isGlobal() {
				continue
			}
			v := s.Func.d.newVariable(e, nil)
			if i, seen := index[v.Name]; !seen && v.Name != "" {
				index[v.Name], vars = len(vars), append(vars, v)
			} else if seen && e.hasValue() {
				vars[i] = v
			}
		}
	}
	return vars
}

// Locate returns where v is. v is a global, or comes from s or s.Func.
func (s *Scope) Locate(v *Variable) Location {
	if v.owner == nil {
		return s.Func.d.definition(v).Static()
	}
	return v.locate(s)
}
