package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/compile"
	"github.com/goprobe/goprobe/internal/compile/fetch"
	"github.com/goprobe/goprobe/internal/text"
	"github.com/goprobe/goprobe/internal/tracer/namefilter"
	"github.com/goprobe/goprobe/internal/tracer/registry"
	"github.com/goprobe/goprobe/probespec"
)

func listLikePerf(cmd *cobra.Command, rule string) error {
	events, err := eventsByRule(rule)
	if err != nil {
		return err
	}
	slices.SortFunc(events, func(a, b registry.Event) int { return cmp.Compare(a.Probe.Name(), b.Probe.Name()) })
	return printEach(cmd.OutOrStdout(), events, describeLikePerf)
}

func describeLikePerf(e registry.Event) string {
	point, with := e.Probe.Spec, ""
	if spec, err := probespec.Parse(e.Probe.Spec); err == nil {
		point = spec.Point.String()
	}
	for _, arg := range e.Definitions[0].Args {
		with = cmp.Or(with, " with") + " " + arg.Name
	}
	return text.Escape(fmt.Sprintf("  %-20s (on %s in %s%s)", e.Probe.Name(), point, e.Probe.Binary.Path, with))
}

// discover carries out -F, -V or -L.
func (f *probeFlags) discover(cmd *cobra.Command, operand string) error {
	rule := cmp.Or(f.filter, noRule)
	switch {
	case f.exec == "":
		return errNoExec
	case f.funcs == "" && operand != "":
		return usageErrorf("-V and -L take no SPEC, and %q is left over", operand)
	case f.funcs == noRule:
		rule = cmp.Or(operand, f.filter, "!_*")
	case f.funcs != "":
		rule = f.funcs
	}
	wanted, err := namefilter.Parse(rule)
	if err != nil {
		return usageError{err}
	}
	binary, err := f.open(f.exec)
	if err != nil {
		return err
	}
	defer binary.Close()
	var lines []string
	switch {
	case f.funcs != "":
		lines, err = f.functionLines(binary, wanted)
	case f.line != "":
		lines, err = sourceLikePerf(cmd, binary, f.line)
	default:
		lines, err = f.variableLines(binary, wanted)
	}
	if err != nil {
		return err
	}
	return printEach(cmd.OutOrStdout(), lines, func(line string) string { return line })
}

func (f *probeFlags) functionLines(binary *compile.Binary, wanted namefilter.Filter) ([]string, error) {
	functions, err := binary.Functions("")
	var names []string
	for _, fn := range functions {
		name := fn.Name
		if f.keepMangling {
			name = cmp.Or(fn.Symbol, name)
		}
		if wanted(name) {
			names = append(names, text.Escape(name))
		}
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

func (f *probeFlags) variableLines(binary *compile.Binary, wanted namefilter.Filter) ([]string, error) {
	var lines []string
	for _, point := range f.vars {
		sites, err := listVars(binary, point, f.externs)
		if err != nil {
			return nil, err
		}
		if _, err := binary.Debug(); err != nil && !f.externs && sites[0].USDT == nil {
			return nil, fmt.Errorf("%s: %w\nbuild it with -g, or install its debug package", binary.Name(), err)
		}
		lines = append(lines, "Available variables at "+text.Escape(point))
		for _, site := range sites {
			fn, ok := binary.ELF().SymbolAt(site.Addr)
			if !ok {
				fn = elfsym.Symbol{Name: site.label(), Addr: site.Addr}
			}
			lines = append(lines, fmt.Sprintf("\t@<%s+%d>", text.Escape(fn.Name), site.Addr-fn.Addr))
			lines = append(lines, f.siteVariableLines(site.Vars, fn, wanted)...)
		}
	}
	return lines, nil
}

// siteVariableLines lists what can be read, and with --range the rest as [INV].
func (f *probeFlags) siteVariableLines(vars []fetch.Variable, fn elfsym.Symbol, wanted namefilter.Filter) []string {
	var lines []string
	for _, v := range vars {
		line := text.Escape(v.Type) + "\t" + text.Escape(v.Name)
		switch {
		case !wanted(v.Name) || !v.Readable && !f.ranges:
			continue
		case !f.ranges:
		case len(v.Ranges) == 0 && v.Readable:
			line = "[EXT]\t" + line
		case v.Readable:
			line = "[VAL]\t" + line + rangesLikePerf(v, fn)
		default:
			line = "[INV]\t" + line + rangesLikePerf(v, fn)
		}
		lines = append(lines, "\t\t"+line)
	}
	if len(lines) == 0 {
		return []string{"\t\t(No matched variables)"}
	}
	slices.Sort(lines)
	return lines
}

func rangesLikePerf(v fetch.Variable, fn elfsym.Symbol) string {
	var ranges []string
	for _, r := range v.Ranges {
		ranges = append(ranges, fmt.Sprintf("%d-%d", int64(r.Low-fn.Addr), int64(r.High-fn.Addr)))
	}
	return fmt.Sprintf("\t@<%s+[%s]>", text.Escape(fn.Name), strings.Join(ranges, ","))
}

// sourceLikePerf numbers only the lines that take a probe, as a spec counts them.
func sourceLikePerf(cmd *cobra.Command, binary *compile.Binary, query string) ([]string, error) {
	excerpts, err := listLines(cmd, binary, query)
	var lines []string
	for _, e := range excerpts {
		if len(e.Lines) == 0 {
			continue
		}
		title, base := excerptOrigin(e)
		lines = append(lines, fmt.Sprintf("<%s:%d>", text.Escape(title), e.Lines[0].Number-base))
		for _, l := range e.Lines {
			number := ""
			if l.Point != "" {
				number = fmt.Sprint(l.Number - base)
			}
			lines = append(lines, fmt.Sprintf("%7s  %s", number, escapeSource(l.Text)))
		}
	}
	return lines, err
}

// excerptOrigin returns FUNC@FILE or FILE, and the line that points count from.
func excerptOrigin(e compile.Excerpt) (title string, base int) {
	for _, l := range e.Lines {
		if spec, err := probespec.Parse(l.Point); err == nil && spec.Point.Line != l.Number {
			return spec.Point.Name.Text + "@" + e.File, l.Number - spec.Point.Line
		}
	}
	return e.File, 0
}
