package compile

import (
	"cmp"
	"slices"
	"strings"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/probespec"
)

// maxCandidates is how many choices an error lists.
const maxCandidates = 20

// resolve finds what the point means. A name is a function if there is one, or
// else a source file, or else a glob.
func (c *compilation) resolve() ([]*target, error) {
	point := &c.spec.Point
	switch point.Kind {
	case probespec.AtUSDT:
		targets, err := c.usdtTargets()
		c.glob = len(targets) > 1 || point.MayBeGlob()
		return targets, err
	case probespec.AtAddress:
		t, err := c.addressTarget()
		return []*target{t}, err
	}
	found, gaps, err := c.functionsNamed(point)
	if len(found) == 0 && err == nil && point.File.Text == "" && (point.Kind == probespec.AtLine || point.Kind == probespec.AtPattern) {
		if t, err := c.fileTarget(); t != nil || err != nil {
			return []*target{t}, err
		}
	}
	if len(found) == 0 && point.MayBeGlob() {
		c.glob = true
		if found, gaps = c.functionsLike(point.Name.Text, point.File.Text); len(found) > 0 {
			err = c.checkCount(len(found), "functions")
		}
	}
	switch {
	case c.exceeded != nil:
		return nil, c.exceeded
	case err != nil:
		return nil, err
	case len(found) == 0:
		return nil, c.missing(gaps)
	case len(found) > 1 && !c.glob:
		return nil, c.ambiguous(found)
	}
	return c.functionTargets(found, gaps), nil
}

// functionsNamed returns the functions that a point names exactly.
func (c *compilation) functionsNamed(point *probespec.Point) ([]*function, []string, error) {
	text, qualifier := point.Name.Text, point.File.Text
	if base, version, ok := strings.Cut(text, "@@"); ok {
		text, qualifier = base, "@"+version
	}
	if point.MayBeGlob() && (strings.HasPrefix(text, "*") || strings.HasSuffix(text, "*") && !strings.Contains(text, "operator")) {
		return nil, nil, nil // no language has such a name
	}
	bodies, gaps := c.search(nameQuery(text))
	found := functions(bodies, qualifier)
	if len(found) == 0 && len(bodies) > 0 {
		return nil, nil, c.wrongQualifier(bodies)
	}
	return found, gaps, nil
}

// functionsLike returns the functions that a glob matches, each under one name.
func (c *compilation) functionsLike(glob, qualifier string) ([]*function, []string) {
	bodies, gaps := c.search(globQuery(glob))
	found := keep(functions(bodies, qualifier), func(f *function) bool {
		return slices.ContainsFunc(f.bodies, func(b *body) bool { return !b.isGoWrapper() && (!b.inlined || !c.NoInlines) })
	})
	return withoutAliases(found), gaps
}

// withoutAliases leaves each body with one of the functions that share it: one
// that is public, and then the one with the shortest name.
func withoutAliases(all []*function) []*function {
	obscurity := func(f *function) int {
		const private = 1 << 20
		if slices.ContainsFunc(f.bodies, func(b *body) bool {
			return b.symbol.Name == b.name.linked && !b.symbol.Local && !b.symbol.OldVersion
		}) {
			return len(f.title)
		}
		return len(f.title) + private
	}
	type code struct {
		entry uint64
		copy  *debuginfo.Function
	}
	owners := map[code]*function{}
	for _, f := range slices.SortedStableFunc(slices.Values(all), func(x, y *function) int { return obscurity(x) - obscurity(y) }) {
		f.bodies = keep(f.bodies, func(b *body) bool {
			key := code{entry: b.entry}
			if b.inlined {
				key.copy = b.dwarf
			}
			owners[key] = cmp.Or(owners[key], f)
			return owners[key] == f || b.goCopy != nil
		})
	}
	return keep(all, func(f *function) bool { return len(f.bodies) > 0 })
}

func (c *compilation) functionTargets(found []*function, gaps []string) []*target {
	var targets []*target
	for _, f := range found {
		t := &target{title: f.title, point: c.spec.Point}
		own := f.point()
		t.point.Name, t.point.File = own.Name, own.File
		if f.byAddress && t.point.Kind == probespec.AtEntry {
			t.point.Kind, t.point.Address = probespec.AtAddress, own.Address
		}
		if err := c.addSites(t, f); err != nil {
			c.failures = append(c.failures, failure{f.title, err})
			continue
		}
		t.notes, gaps = slices.Concat(gaps, f.notes, t.notes), nil
		targets = append(targets, t)
	}
	return targets
}

// addSites gives t the sites that the point asks for in f.
func (c *compilation) addSites(t *target, f *function) error {
	point := &c.spec.Point
	if first := f.bodies[0]; first.name.isCold() && point.Kind != probespec.AtOffset {
		return c.spec.Errorf(point.Name.Span, "%s is a rarely run part of %s, not a function", f.title, first.name.path).
			Hint("probe %s, or this part's first instruction as %s+0", spell(first.name.path), spell(f.title))
	}
	c.dropResolver(f)
	if i := slices.IndexFunc(f.bodies, func(b *body) bool { return b.symbol.Kind == elfsym.IFunc }); i >= 0 {
		if err := c.resolveIFunc(f, f.bodies[i]); err != nil {
			return err
		}
	} else {
		c.noteTwins(f)
	}
	if point.Kind == probespec.AtPattern || point.Kind == probespec.AtLine && point.Line > 0 {
		return c.addFunctionLines(t, f)
	}
	heads := c.heads(f)
	if point.Kind != probespec.AtOffset {
		heads = c.withThunks(t, f, heads)
	}
	if !c.NoInlines && !point.Return && point.Kind != probespec.AtOffset {
		c.addEntries(t, heads)
		return nil
	}
	outOfLine := keep(heads, func(b *body) bool { return !b.inlined })
	switch {
	case len(outOfLine) == 0:
		return c.onlyInlined(f, heads)
	case point.Kind == probespec.AtOffset:
		c.noteInlined(t, heads, "an offset does not cover")
		return c.addOffset(t, outOfLine)
	case point.Return:
		c.noteInlined(t, heads, "%return cannot cover")
		return c.addReturns(t, outOfLine, keep(f.bodies, func(b *body) bool { return b.name.isPart() && !b.inlined }))
	default:
		c.addEntries(t, outOfLine)
		return nil
	}
}
