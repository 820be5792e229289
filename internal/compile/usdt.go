package compile

import (
	"cmp"
	"slices"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/compile/fetch"
	"github.com/goprobe/goprobe/probespec"
)

// tracepoints returns the file's USDT sites, those of one name together.
func (b *Binary) tracepoints() ([][]elfsym.USDT, error) {
	notes, err := b.elf.USDTs()
	byName := func(x, y elfsym.USDT) int {
		return cmp.Or(cmp.Compare(x.Provider, y.Provider), cmp.Compare(x.Name, y.Name))
	}
	slices.SortStableFunc(notes, byName)
	var all [][]elfsym.USDT
	for i, note := range notes {
		if i == 0 || byName(notes[i-1], note) != 0 {
			all = append(all, nil)
		}
		all[len(all)-1] = append(all[len(all)-1], note)
	}
	return all, err
}

func usdtPoint(note elfsym.USDT) probespec.Point {
	part := func(text string) probespec.Name {
		return probespec.Name{Text: text, Quoted: identifier.FindString(text) != text}
	}
	return probespec.Point{Kind: probespec.AtUSDT, Provider: part(note.Provider), Name: part(note.Name)}
}

func namePattern(n probespec.Name) func(string) bool {
	if n.Quoted || n.Text == "" {
		return func(s string) bool { return n.Text == "" || s == n.Text }
	}
	return compileGlob(n.Text)
}

// usdtTargets resolves %provider:name, either part of which may be a glob.
func (c *compilation) usdtTargets() ([]*target, error) {
	all, err := c.tracepoints()
	if err != nil {
		return nil, err
	}
	point := &c.spec.Point
	isProvider, isName := namePattern(point.Provider), namePattern(point.Name)
	var targets []*target
	var spellings, matches []string
	for _, notes := range all {
		t := &target{title: notes[0].Name, point: usdtPoint(notes[0])}
		spellings = append(spellings, t.point.String())
		if !isProvider(notes[0].Provider) || !isName(notes[0].Name) {
			continue
		}
		for i := range notes {
			if err := c.addUSDT(t, &notes[i]); err != nil {
				return nil, err
			}
		}
		targets, matches = append(targets, t), append(matches, t.point.String())
	}
	switch {
	case len(all) == 0:
		return nil, c.spec.Errorf(point.Span, "%s has no USDT probes", c.Name())
	case len(targets) == 0:
		return nil, c.spec.Errorf(point.Span, "%s has no USDT probe %s", c.Name(), point).
			Suggest("", point.String(), spellings).Hint("it has %s", some(spellings))
	case len(targets) > 1 && point.Provider.Text == "" && !point.MayBeGlob():
		return nil, c.spec.Errorf(point.Span, "%d providers have a probe %q", len(targets), point.Name.Text).Hint("write one of %s", some(matches))
	}
	return targets, nil
}

func (c *compilation) addUSDT(t *target, note *elfsym.USDT) error {
	if !c.elf.IsCode(note.Addr) {
		return c.spec.Errorf(c.spec.Point.Span, "a note puts %s at %#x, where %s has no code", &t.point, note.Addr, c.Name())
	}
	s := c.newSite(c.bodyAt(note.Addr), fetch.Inside, note.Addr, "a USDT site")
	s.at.USDT = note
	s.setPosition(c.positionAt(note.Addr))
	if note.Semaphore != 0 {
		var ok bool
		if s.Semaphore, ok = c.elf.Offset(note.Semaphore); !ok {
			return c.spec.Errorf(c.spec.Point.Span, "the semaphore of %s is not in the file, so the kernel cannot raise it", &t.point).
				Hint(`define it with __attribute__((section(".probes"))), which keeps it out of .bss`)
		}
	}
	t.sites = append(t.sites, s)
	return nil
}
