package debuginfo

import (
	"cmp"
	"debug/dwarf"
	"slices"
)

// LiveRanges returns the addresses at which v has a location.
func (s *Scope) LiveRanges(v *Variable) []Range {
	f := s.Func
	ranges := slices.Clone(f.Ranges)
	if location := v.entry.attr(dwarf.AttrLocation); location.isList() {
		ranges = nil
		for item := range location.locationList().items() {
			ranges = append(ranges, item.Range)
		}
	} else if !f.Inlined() && s.Func.ScopeAt(f.Entry, 0).Locate(v).Cause == InPrologue {
		for i, r := range ranges {
			if r.contains(f.Entry) {
				ranges[i].Low = f.readPrologue().stored
			}
		}
	}
	slices.SortFunc(ranges, func(a, b Range) int { return cmp.Compare(a.Low, b.Low) })
	var live []Range
	for _, r := range ranges {
		switch last := len(live) - 1; {
		case r.Low >= r.High || f.ScopeAt(r.High-1, 0).Locate(v).Kind == Unavailable:
		case last >= 0 && live[last].High >= r.Low:
			live[last].High = max(live[last].High, r.High)
		default:
			live = append(live, r)
		}
	}
	return live
}

// LiveLines returns up to n lines, the nearest to the scope's, at which a
// probe can read v, in ascending order.
func (s *Scope) LiveLines(v *Variable, n int) []int {
	starts, _ := s.Func.Lines() // after an error nothing is live
	here := cmp.Or(s.line, s.Func.lineAt(s.Addr).Line)
	distance := func(l Line) int { return max(l.Line-here, here-l.Line) }
	slices.SortStableFunc(starts, func(a, b Line) int { return cmp.Compare(distance(a), distance(b)) })
	var lines []int
	for _, l := range starts {
		if len(lines) == n || l.File != s.Func.Decl().File || slices.Contains(lines, l.Line) {
			continue
		}
		there := s.Func.ScopeAt(l.Addr, l.Line)
		if there.Locate(v).Kind != Unavailable && slices.ContainsFunc(there.Variables(), func(w *Variable) bool { return w.entry == v.entry }) {
			lines = append(lines, l.Line)
		}
	}
	slices.Sort(lines)
	return lines
}
