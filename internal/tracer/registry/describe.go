package registry

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/binary/locate"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/probespec"
)

// describeForeign gives foreign events a spec, and names their functions and
// variables after the file that is at their path now.
func describeForeign(events []Event) {
	files := map[string]symbols{}
	for i := range events {
		e := &events[i]
		if !e.Foreign {
			continue
		}
		for j, d := range e.Definitions {
			file, ok := files[d.Path]
			if !ok {
				file = openSymbols(d.Path)
				files[d.Path] = file
			}
			if point := file.describe(&e.Probe.Sites[j]); j == 0 {
				e.Probe.Spec = point
			}
		}
		for j, arg := range e.Definitions[0].Args {
			e.Probe.Spec += strings.TrimSuffix(fmt.Sprintf(" %s=%s:%s", arg.Name, e.Probe.Sites[0].Args[j].Source, arg.Type), ":")
		}
	}
	for _, file := range files {
		if file.File != nil {
			file.Close()
		}
	}
}

// symbols names the offsets in a file. Without one, they stay numbers.
type symbols struct{ *elfsym.File }

func openSymbols(path string) symbols {
	if !isLasting(path) {
		return symbols{}
	}
	f, err := locate.Open("", path)
	if err != nil {
		return symbols{}
	}
	defer f.Close()
	file, err := elfsym.NewFile(f)
	if err != nil {
		return symbols{}
	}
	return symbols{file}
}

var fileOffset = regexp.MustCompile(`@\+-?(0x[[:xdigit:]]+|\d+)`)

// describe fills in a site's function and sources, and returns its point.
func (s symbols) describe(site *ir.Site) string {
	point := probespec.Point{Kind: probespec.AtAddress, Address: site.Offset, Return: site.Uretprobe}
	if s.File == nil {
		return point.String()
	}
	addr, ok := s.Addr(site.Offset)
	if !ok {
		return point.String()
	}
	for i := range site.Args {
		arg := &site.Args[i]
		arg.Source = fileOffset.ReplaceAllStringFunc(arg.Source, func(fetch string) string { return s.variable(fetch, addr-site.Offset) })
	}
	point.Address = addr
	if fn, ok := s.SymbolAt(addr); ok {
		site.Func = fn.Name
		point.Kind, point.Name.Text, point.Offset = probespec.AtEntry, probespec.Quote(fn.Name), addr-fn.Addr
		if point.Offset != 0 {
			point.Kind = probespec.AtOffset
		}
	}
	return point.String()
}

// variable returns @+OFF as @sym, given the address that OFF counts from.
func (s symbols) variable(fetch string, base uint64) string {
	offset, err := strconv.ParseInt(fetch[len("@+"):], 0, 64)
	addr := base + uint64(offset)
	sym, ok := s.SymbolAt(addr)
	switch {
	case err != nil || !ok:
		return fetch
	case addr == sym.Addr:
		return "@" + probespec.QuoteValue(sym.Name)
	default:
		return fmt.Sprintf("@%s+%d", probespec.QuoteValue(sym.Name), addr-sym.Addr)
	}
}
