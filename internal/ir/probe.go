// Package ir holds the nouns that the compiler and its two back ends share:
// a Probe, its Sites, and the fetch trees that say where each value is.
//
// Everything here is inert and finite. Event records and shared streams store
// it as JSON, so the field tags and the string constants are a stored format.
package ir

import "slices"

// Arch names the instruction set of a probed file.
type Arch string

// The architectures that goprobe compiles for.
const (
	AMD64 Arch = "amd64"
	I386  Arch = "386"
	ARM64 Arch = "arm64"
)

// Probe is one event: every place that it fires, and what is read there.
type Probe struct {
	Group string `json:"group"`
	Event string `json:"event"`
	// Spec compiles to this probe alone: a glob is narrowed to its one match.
	Spec   string `json:"spec"`
	Binary Binary `json:"binary"`
	// Return is set when the event reports returns, by uretprobe or otherwise.
	Return bool   `json:"return,omitempty"`
	Sites  []Site `json:"sites"`
	// Flags are those that Spec needs to compile to this probe again.
	Flags []string `json:"-"`
	// Notes tell the user what was assumed, or what the sites do not cover.
	Notes []string `json:"-"`
}

// Name returns GROUP:EVENT.
func (p *Probe) Name() string { return p.Group + ":" + p.Event }

// Command returns the words of a command that gives this probe to a verb.
func (p *Probe) Command(verb ...string) []string {
	return slices.Concat([]string{"goprobe"}, verb, p.Flags, []string{p.Binary.Path, p.Spec})
}

// Binary is the file that a probe's offsets belong to.
type Binary struct {
	Path string `json:"path"`
	Arch Arch   `json:"arch"`
	// Identity is zero for another tool's event, whose file is unknown.
	Identity Identity `json:"identity,omitzero"`
}

// Place is an instruction in the binary.
type Place struct {
	// Offset is in the file; Addr is the link-time virtual address. Where only
	// the offset is known, Addr equals it and OpAddr counts from there too.
	Offset uint64 `json:"offset"`
	Addr   uint64 `json:"addr"`
}

// Site is one uprobe of an event. Sites may differ in their arguments' types,
// as overloads and USDT notes do.
type Site struct {
	Place
	// Uretprobe makes the site fire when the function that starts here returns.
	Uretprobe bool `json:"uretprobe,omitempty"`
	// Semaphore is the file offset of a USDT reference counter, or 0.
	Semaphore uint64 `json:"semaphore,omitempty"`
	Func      string `json:"func,omitempty"`
	File      string `json:"file,omitempty"`
	Line      int    `json:"line,omitempty"`
	Args      []Arg  `json:"args,omitempty"`
	// Call is set on the sites of a return probe. A back end probes the entry
	// only if something is wanted from there.
	Call *Call `json:"call,omitempty"`
	// Stage is set where the site is neither a return instruction of the
	// function nor a uretprobe on its start.
	Stage Stage `json:"stage,omitempty"`
	// When, if set, is zero for the passes that give no hit.
	When *Expr `json:"when,omitempty"`
	// Tail says when a site at the stage TailCall gives a hit.
	Tail *Tail `json:"tail,omitempty"`
	// Span is set at either end of a span.
	Span SpanEnd `json:"span,omitempty"`
	// Elsewhere is the file that holds Place, if that is not the probe's.
	Elsewhere *Binary `json:"elsewhere,omitempty"`
	// Mark is set on the sites of a call tree, which is never stored.
	Mark *Mark `json:"-"`
	// Placement says, for explain, why the site is at this instruction.
	Placement string `json:"-"`
}

// Arg is a named value that a site reports.
type Arg struct {
	Name string `json:"name"`
	// Source is the value as the spec wrote it, such as "@counter" or "p->len".
	Source string `json:"source,omitempty"`
	// AtEntry reads all of Value, strings too, at the site's Call.Entry.
	AtEntry bool `json:"at_entry,omitempty"`
	// Carried reads all of Value where a span opens, and keeps it until it closes.
	Carried bool `json:"carried,omitempty"`
	// Hidden marks a value that is read for a filter, and not shown.
	Hidden bool  `json:"hidden,omitempty"`
	Value  Value `json:"value"`
}
