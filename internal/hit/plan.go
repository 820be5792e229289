package hit

import (
	"fmt"
	"path"
	"slices"

	"github.com/goprobe/goprobe/internal/ir"
)

// Limits on one record.
const (
	// MaxSize is what a perf sample's 16-bit length leaves, rounded down.
	MaxSize = 65000
	// maxFixed keeps every slot within reach of a BPF instruction's offset.
	maxFixed = 30000
	// MaxString is the most that Options.MaxString may be.
	MaxString = ir.MaxString
	// StackSize is the most stack that is copied for a hit.
	StackSize = 32 << 10
)

// Options say what records hold beyond the probes' own values.
type Options struct {
	MaxString int
	// Counters are the names of the perf counters read at each hit.
	Counters []string
	// RegsSize, if set, adds the registers and a copy of the stack.
	RegsSize int
	// Timed pairs every return with its entry, wanted by a value or not.
	Timed bool
	// By names the arguments that make up a summary's key.
	By []string
	// Sums and Hists name those that a summary adds up, and those that it has a
	// histogram of.
	Sums, Hists []string
}

// Plan is the layout of every site of some probes.
type Plan struct {
	Options
	// Sites are in the order of the probes, then of their own sites.
	Sites []Site
	// Calls are the entries that must be probed for the sake of returns.
	Calls []Call
	// Size, EntrySize, KeySize and BlockSize are the largest over all sites.
	Size, EntrySize, KeySize, BlockSize int
	Tables                              *Tables
	// Tallies follow the count in a summary's value, which takes SumsSize bytes.
	Tallies  []Tally
	SumsSize int
	types    map[*ir.Type]int
}

// Site is a probe's site with its layout.
type Site struct {
	*ir.Site
	Probe  int
	Layout Layout
	// Paired is set if the site has a call's entry to find, at CallIndex in Plan.Calls.
	Paired    bool
	CallIndex int
	// Carry is what waits between the ends of a span, if the site is one.
	Carry *Entry
}

// Call is a function's entry, shared by the return sites of one probe.
type Call struct {
	*ir.Call
	Probe int
	Entry *Entry
	// Start is the place in Plan.Sites of the call's site at ir.Start, or -1.
	Start     int
	Uretprobe Uretprobe
}

// Uretprobe says where a call gets its uretprobe.
type Uretprobe int

// The places, in the order in which a call meets them.
const (
	NoUretprobe Uretprobe = iota
	UretprobeBeforeEntry
	UretprobeAtEntry
	UretprobeAtTailCall
)

// Chains reports whether an entry can tell that earlier calls are still to
// return from its frame, by the uretprobe that they have left there.
func (u Uretprobe) Chains() bool { return u >= UretprobeAtEntry }

// include notes what one of the call's sites means for its entry.
func (c *Call) include(site *ir.Site, index int) {
	switch {
	case site.Stage == ir.Start:
		c.Start = index
	case !site.Uretprobe:
	case site.Stage != "":
		c.Uretprobe = UretprobeAtTailCall
	case site.Place == c.Call.Entry:
		c.Uretprobe = UretprobeAtEntry
	default:
		c.Uretprobe = UretprobeBeforeEntry
	}
}

// NewPlan lays out the records of the probes. Its errors are the user's.
func NewPlan(probes []ir.Probe, o Options) (*Plan, error) {
	plan := &Plan{Options: o, Tables: &Tables{}, types: map[*ir.Type]int{}}
	for i := range probes {
		if err := plan.addProbe(i, &probes[i]); err != nil {
			return nil, fmt.Errorf("%s: %w", probes[i].Name(), err)
		}
	}
	return plan, plan.layTallies()
}

// Layouts returns what a reader needs, indexed as SiteAt is.
func (p *Plan) Layouts() []Layout {
	layouts := make([]Layout, len(p.Sites))
	for i := range p.Sites {
		layouts[i] = p.Sites[i].Layout
	}
	return layouts
}

func (p *Plan) addProbe(index int, pr *ir.Probe) error {
	type callKey struct {
		entry uint64
		end   ir.SpanEnd
	}
	calls := map[callKey]int{}
	for i := range pr.Sites {
		site := Site{Site: &pr.Sites[i], Probe: index}
		site.Layout = Layout{Event: pr.Name(), Site: label(site.Site), Arch: pr.Binary.Arch, Uretprobe: site.Uretprobe, Stage: site.Stage, Tables: p.Tables}
		if err := p.checkDeltas(site.Args); err != nil {
			return err
		}
		if site.Span != "" {
			site.Carry = p.laySpan(site.Args)
			site.Layout.Entry = site.Carry
		}
		if site.Span == ir.Opens {
			site.Layout.Stage = ir.Start
		}
		if site.Paired = p.needsCall(site.Site); site.Paired {
			if site.Call == nil {
				return fmt.Errorf("its calls cannot be timed: give the binary and a spec such as '%s%%return'", site.Func)
			}
			key := callKey{site.Call.Entry.Offset, site.Span}
			at, known := calls[key]
			if !known {
				at = len(p.Calls)
				calls[key] = at
				p.Calls = append(p.Calls, Call{Call: site.Call, Probe: index, Start: -1, Entry: p.layEntry(pr, &site)})
			}
			p.Calls[at].include(site.Site, len(p.Sites))
			site.CallIndex, site.Layout.Entry = at, p.Calls[at].Entry
		}
		if err := p.laySite(&site); err != nil {
			return err
		}
		p.Sites = append(p.Sites, site)
	}
	return nil
}

// CounterAt returns where a counter's reading is, among those that start at counters.
func (p *Plan) CounterAt(counters int, name string) int {
	return counters + 8 + slices.Index(p.Counters, name)*CounterSize
}

func (p *Plan) checkDeltas(args []ir.Arg) error {
	for i := range args {
		if v := &args[i].Value; v.Kind == ir.Delta && !slices.Contains(p.Counters, v.Text) {
			return fmt.Errorf("$delta(%s) needs its counter: add --counter %[1]s", v.Text)
		}
	}
	return nil
}

// layEntry makes room for all that any return site wants from the entry.
func (p *Plan) layEntry(pr *ir.Probe, first *Site) *Entry {
	a := allocator{plan: p, end: EntryThreadAt + 8}
	entry := &Entry{Saved: map[string]Cell{}, Counters: a.counters(len(p.Counters))}
	if span := first.Carry; span != nil {
		a.end, a.zero = HeaderSize+span.Size, slices.Clone(span.Zero)
	}
	save := func(e *ir.Expr) bool {
		if e.Op != ir.OpEntry {
			return true
		}
		if _, known := entry.Saved[e.X.String()]; !known {
			cell := a.cell("", &ir.Value{Kind: ir.Unsigned, Size: 8, X: e.X})
			entry.Saved[e.X.String()] = cell
			entry.Cells = append(entry.Cells, cell)
		}
		return false
	}
	for _, site := range pr.Sites {
		if site.Call == nil || site.Call.Entry != first.Call.Entry || site.Span != first.Span {
			continue
		}
		args := ownArgs(&site)
		for i := range args {
			arg := &args[i]
			if !arg.AtEntry {
				arg.Value.Walk(func(v *ir.Value) {
					for _, x := range v.Exprs() {
						x.Walk(save)
					}
				})
			} else if entry.find(arg.Name) < 0 {
				entry.Cells = append(entry.Cells, a.whole(arg))
			}
		}
	}
	entry.Size, entry.Zero = a.end-HeaderSize, a.zero
	p.EntrySize = max(p.EntrySize, entry.Size)
	return entry
}

func (e *Entry) find(name string) int {
	return slices.IndexFunc(e.Cells, func(c Cell) bool { return c.Name == name })
}

func (p *Plan) laySite(site *Site) error {
	l := &site.Layout
	a := allocator{plan: p, end: HeaderSize}
	if l.Entry != nil {
		a.end += l.Entry.Size
	}
	l.Counters = a.counters(len(p.Counters))
	keySize := KeyValuesAt
	for i := range site.Args {
		arg := &site.Args[i]
		inKey := slices.Contains(p.By, arg.Name)
		var cell Cell
		switch {
		case arg.Carried:
			cell = site.Carry.Cells[site.Carry.find(arg.Name)]
			if site.Span == ir.Opens {
				a.zero = append(a.zero, cell.extent)
			}
		case arg.AtEntry:
			cell = l.Entry.Cells[l.Entry.find(arg.Name)]
		case inKey || arg.Name == ir.SpanKey:
			cell = a.whole(arg)
		default:
			cell = a.arg(arg)
		}
		if inKey {
			l.Key = append(l.Key, cell.extent)
			keySize += cell.extent.Size
		}
		l.Args = append(l.Args, cell)
	}
	if p.RegsSize > 0 {
		l.Regs = Extent{a.take(p.RegsSize), p.RegsSize}
		l.Stack = a.take(8)
		a.appended += StackSize
	}
	l.Zero, l.Arena = a.zero, a.arena(MaxSize-a.end-align(a.appended)-8)
	size := a.end
	if size > MaxSize || max(l.Arena.Start, p.BlockSize) > maxFixed {
		return fmt.Errorf("a hit could take %d bytes, more than a record holds (%d, or %d where strings are kept from entry or counted by): lower --max-string, or ask for fewer values",
			size, MaxSize, maxFixed)
	}
	p.Size, p.KeySize = max(p.Size, size), max(p.KeySize, keySize)
	return nil
}

func argNeedsEntry(arg ir.Arg) bool {
	needs := arg.AtEntry
	arg.Value.Walk(func(v *ir.Value) { needs = needs || needsEntry(v) })
	return needs
}

func needsEntry(v *ir.Value) bool {
	return v.Kind == ir.Latency || v.Kind == ir.Delta || slices.ContainsFunc(v.Exprs(), func(x *ir.Expr) bool { return x.Uses(ir.OpEntry) })
}

func label(site *ir.Site) string {
	name := site.Func
	if name == "" {
		name = fmt.Sprintf("%#x", site.Offset)
	}
	if site.File == "" {
		return name
	}
	return fmt.Sprintf("%s %s:%d", name, path.Base(site.File), site.Line)
}
