package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/backend/definition"
	"github.com/goprobe/goprobe/internal/compile"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/text"
	"github.com/goprobe/goprobe/probespec"
)

func init() { verbs = append(verbs, newExplainCommand) }

func newExplainCommand() *cobra.Command {
	var f specFlags
	var showBPF bool
	cmd := &cobra.Command{
		Use:   "explain [flags] BINARY SPEC",
		Short: "Show how a spec compiles, with the arithmetic",
		Long: `Explain shows where each probe goes and why, how each value is read there, and
what goprobe add would write to uprobe_events. It needs no privilege.`,
		Example: `  goprobe explain ./app main var=@counter
  goprobe explain ./app 'handle%return req->path $latency'
  goprobe explain --bpf ./app main var=@counter`,
		RunE: func(cmd *cobra.Command, args []string) error {
			binary, probes, err := f.compile(cmd, args)
			if err != nil {
				return err
			}
			defer binary.Close()
			f.options.Process.PID = f.pid
			add := adder{binary, f.options, map[*probespec.Spec][]ir.Probe{}}
			out := bufio.NewWriter(cmd.OutOrStdout())
			traced := binary.Anticipate(probes, f.options)
			for i := range probes {
				x := explainer{out, binary.ELF()}
				x.probe(&traced[i])
				x.definitions(add.event(&probes[i], f.origins[probes[i].Name()].Spec))
			}
			if showBPF {
				err = printBPF(out, binary, traced)
			}
			return errors.Join(err, out.Flush())
		},
	}
	f.register(cmd)
	f.registerExtent(cmd)
	f.registerFloats(cmd)
	cmd.Flags().BoolVar(&showBPF, "bpf", false, "also print the BPF programs that trace would load")
	return cmd
}

// explainer prints probes as an indented outline.
type explainer struct {
	w   io.Writer
	elf *elfsym.File
}

func (x explainer) linef(depth int, format string, args ...any) {
	fmt.Fprintln(x.w, strings.Repeat("  ", depth)+text.Escape(fmt.Sprintf(format, args...)))
}

func (x explainer) probe(p *ir.Probe) {
	x.linef(0, "%s", p.Name())
	x.linef(1, "spec: %s", p.Spec)
	x.linef(1, "binary: %s (%s)", p.Binary.Path, p.Binary.Arch)
	for i := range p.Sites {
		site := &p.Sites[i]
		where := cmp.Or(site.Func, "no function")
		if site.File != "" {
			where += fmt.Sprintf(" %s:%d", site.File, site.Line)
		}
		x.linef(1, "site %d of %d: %s", i+1, len(p.Sites), where)
		x.site(site)
	}
}

// adder works out what add would define. It may catch returns another way, as
// tracefs cannot follow a tail call.
type adder struct {
	binary  *compile.Binary
	options compile.Options
	// compiled holds the probes of each spec, as a glob is best compiled whole.
	compiled map[*probespec.Spec][]ir.Probe
}

func (a adder) event(p *ir.Probe, origin *probespec.Spec) (*definition.Event, error) {
	if !slices.ContainsFunc(p.Sites, func(s ir.Site) bool { return s.Stage != "" }) {
		return definition.FromProbe(p)
	}
	a.options.Tracefs = true
	if _, tried := a.compiled[origin]; !tried {
		a.compiled[origin], _ = a.binary.Compile(origin, a.options) // a fault shows again below
	}
	probes := a.compiled[origin]
	i := slices.IndexFunc(probes, func(q ir.Probe) bool { return q.Spec == p.Spec })
	if i < 0 {
		spec, err := probespec.Parse(p.Spec)
		if err == nil {
			probes, err = a.binary.Compile(spec, a.options)
		}
		if err != nil {
			return nil, err
		}
	}
	added := probes[max(i, 0)]
	added.Event = p.Event
	event, err := definition.FromProbe(&added)
	if err == nil {
		event.Notes = append(event.Notes, added.Notes...)
	}
	return event, err
}

func (x explainer) definitions(event *definition.Event, err error) {
	if err != nil {
		x.linef(1, "uprobe_events: none, so this is for trace and stat only")
		x.linef(2, "%v", err)
		return
	}
	x.linef(1, "uprobe_events:")
	for _, d := range event.Definitions {
		x.linef(2, "%s", d)
	}
	for _, note := range event.Notes {
		x.linef(2, "%s", note)
	}
}

func (x explainer) site(site *ir.Site) {
	where := x.symbol(site.Addr)
	if site.Elsewhere != nil {
		where = " in " + site.Elsewhere.Path
	}
	x.linef(2, "address %#x%s, file offset %#x", site.Addr, where, site.Offset)
	if site.Placement != "" {
		x.linef(2, "placement: %s", site.Placement)
	}
	if site.When != nil {
		x.linef(2, "fires only when the jump leads to the return")
	}
	if site.Uretprobe {
		x.linef(2, "fires by a uretprobe, when the call returns")
	}
	if site.Semaphore != 0 {
		x.linef(2, "the kernel counts it in the semaphore at file offset %#x", site.Semaphore)
	}
	if call := site.Call; call != nil {
		x.linef(2, "values from entry, if any, are read at %#x%s", call.Entry.Addr, x.symbol(call.Entry.Addr))
	}
	for i := range site.Args {
		arg := &site.Args[i]
		label := arg.Name
		if arg.Source != "" && arg.Source != arg.Name {
			label += " = " + arg.Source
		}
		if arg.AtEntry {
			label += ", read at entry"
		}
		x.value(2, label, &arg.Value, site.Place)
	}
}

// symbol returns " (name+offset)" for an address, or nothing.
func (x explainer) symbol(addr uint64) string {
	sym, ok := x.elf.SymbolAt(addr)
	switch {
	case !ok:
		return ""
	case addr == sym.Addr:
		return " (" + sym.Name + ")"
	default:
		return fmt.Sprintf(" (%s+%#x)", sym.Name, addr-sym.Addr)
	}
}

func (x explainer) value(depth int, label string, v *ir.Value, site ir.Place) {
	const mostElements = 2
	x.linef(depth, "%s: %s", label, howRead(v))
	x.arithmetic(depth+1, v, site)
	for i := range v.Parts() {
		if v.Kind == ir.List && i == mostElements {
			x.linef(depth+1, "and %d more", v.Parts()-i)
			break
		}
		name := "[" + strconv.Itoa(i) + "]"
		if v.Elem == nil {
			name = cmp.Or(v.Fields[i].Name, name)
		}
		x.value(depth+1, name, v.Part(i), site)
	}
}

func howRead(v *ir.Value) string {
	typ := specType(v)
	if v.TypeName != "" && v.TypeName != typ {
		typ += " (" + v.TypeName + ")"
	}
	switch {
	case v.Kind == ir.Unavailable:
		return "unavailable: " + v.Text
	case v.Kind == ir.Label:
		return "the constant " + strconv.Quote(v.Text)
	case v.Kind == ir.Choice:
		return fmt.Sprintf("%s, a case chosen by %s", typ, v.X)
	case v.Kind == ir.String:
		return fmt.Sprintf("%s at %s, of length %s", typ, v.X, v.Len)
	case v.Kind == ir.CString:
		return fmt.Sprintf("%s at %s", typ, v.X)
	case v.Len != nil:
		return fmt.Sprintf("%s, of length %s", typ, v.Len)
	case v.X != nil:
		return fmt.Sprintf("%s from %s", typ, v.X)
	default:
		return typ
	}
}

// arithmetic shows how each link-time address that v reads is reached from the probe.
func (x explainer) arithmetic(depth int, v *ir.Value, site ir.Place) {
	shown := map[int64]bool{}
	show := func(e *ir.Expr) bool {
		if e.Op == ir.OpAddr && !shown[e.N] {
			shown[e.N] = true
			x.linef(depth, "@+%#x = address %#x%s - probe address %#x + probe file offset %#x",
				definition.FileOffset(site, e.N), e.N, x.symbol(uint64(e.N)), site.Addr, site.Offset)
		}
		return true
	}
	v.X.Walk(show)
	v.Len.Walk(show)
}
