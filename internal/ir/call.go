package ir

import "slices"

// Call pairs a return site with the entry of the same call.
type Call struct {
	// Entry runs once per call. The return sites of one function share it,
	// and take the same values from it.
	Entry Place `json:"entry"`
	// EntryFrame, read at Entry, equals ReturnFrame, read at the return site,
	// and differs between the live calls of one owner: the canonical frame
	// address or, on a stack that can move, its distance from the top.
	EntryFrame  *Expr `json:"entry_frame"`
	ReturnFrame *Expr `json:"return_frame"`
	// Owner is read at both places and names the goroutine. Nil is the thread.
	Owner *Expr `json:"owner,omitempty"`
	// Stacks is what is known of the stacks that the call may run on.
	Stacks Stacks `json:"stacks,omitempty"`
	// Steps are probed to keep the entry's record true. They give no hit.
	Steps []Step `json:"steps,omitempty"`
}

// HasTailCall reports whether the call may end at a site that is not the function's own.
func (c *Call) HasTailCall() bool {
	return slices.ContainsFunc(c.Steps, func(s Step) bool { return s.Kind == Leaves })
}

// Stacks says how threads and stacks are related. The zero value is "unknown".
type Stacks string

const (
	// OneStack means that a thread never leaves its own stack, so a frame
	// below its stack pointer is gone.
	OneStack Stacks = "one"
	// SwitchedStacks may pass from one thread to another, so the frame alone
	// tells a process's calls apart.
	SwitchedStacks Stacks = "switched"
)

// Step is an instruction that changes what a waiting entry means.
type Step struct {
	Place
	Kind StepKind `json:"kind"`
	// Frame equals the call's EntryFrame here.
	Frame *Expr `json:"frame"`
	// Taken, if set, is zero when the jump is not made, or stays in the function.
	Taken *Expr `json:"taken,omitempty"`
}

// StepKind says what a Step does.
type StepKind string

const (
	// Leaves is a tail call. From then on, the call may end at a site that is
	// not the function's own.
	Leaves StepKind = "leaves"
	// Loops jumps back to the entry, which then begins no other call.
	Loops StepKind = "loops"
	// Arrives is the start of a tail call's target. Unless the call has just
	// jumped there, it was abandoned.
	Arrives StepKind = "arrives"
	// Passes is in a caller, so what still waits just below its frame was abandoned.
	Passes StepKind = "passes"
)

// Stage is the point in a call's life at which a site fires.
type Stage string

// All but Start count only for a call that has passed a step of the kind
// Leaves, with the same frame and return address.
const (
	// Followed is a return instruction of a function that a tail call leads to.
	Followed Stage = "followed"
	// Resumed is in the caller: the instruction after the call, or a uretprobe
	// on the tail call.
	Resumed Stage = "resumed"
	// TailCall is a jump beyond which the call cannot be followed.
	TailCall Stage = "tail_call"
	// Reentry is the function's entry, reached by its own tail calls. The hit
	// is for the earlier call, which cannot be followed further.
	Reentry Stage = "reentry"
	// Start gives no hit. It holds what is known of a call when it begins, by
	// which a summary files the call if it never ends.
	Start Stage = "start"
)

// IsTailCall reports whether a hit stands for a return that will not be seen.
func (s Stage) IsTailCall() bool { return s == TailCall || s == Reentry }

// Tail lists the cases in which a jump gives no hit.
type Tail struct {
	// Taken is as in a Step.
	Taken *Expr `json:"taken,omitempty"`
	// Resumes are the return addresses that have a site of their own.
	Resumes []uint64 `json:"resumes,omitempty"`
	// Uretprobe is set if the jump has one, which the kernel honours unless
	// too many are pending.
	Uretprobe bool `json:"uretprobe,omitempty"`
}

// Causes of a value that is read at a return, where there is none.
const (
	LeftByTailCall = "tail call"
	NotReturned    = "did not return"
)

// WithStarts returns the sites of a return probe with one at the stage Start
// for each call.
func WithStarts(sites []Site) []Site {
	var atEntry func(*Expr) *Expr
	atEntry = func(e *Expr) *Expr {
		if e.Op == OpEntry {
			return e.X
		}
		return e.Map(atEntry)
	}
	all := slices.DeleteFunc(slices.Clone(sites), func(s Site) bool { return s.Stage == Start })
	started := map[Place]bool{}
	for _, s := range sites {
		if s.Call == nil || started[s.Call.Entry] {
			continue
		}
		started[s.Call.Entry] = true
		args := BeforeReturn(s.Args, NotReturned, true)
		for i := range args {
			args[i].Value = args[i].Value.MapExprs(atEntry)
		}
		all = append(all, Site{Place: s.Call.Entry, Func: s.Func, File: s.File, Line: s.Line, Call: s.Call, Stage: Start, Args: args})
	}
	return all
}

// BeforeReturn returns the arguments of a return site as they are at a place
// that comes before the return. Those that need the return are unavailable for
// the cause given. So are those that read memory, unless early reads are wanted.
func BeforeReturn(args []Arg, cause string, early bool) []Arg {
	args = slices.Clone(args)
	for i := range args {
		late := false
		args[i].Value.Walk(func(v *Value) {
			reads := v.Kind == CString || v.Kind == String || v.Kind == Ref || v.Elem != nil
			late = late || v.Kind == Latency || v.Kind == Delta || reads && !early
			for _, x := range v.Exprs() {
				x.Walk(func(e *Expr) bool {
					late = late || e.Op == OpReg || (e.Op == OpLoad || e.Op == OpFind) && !early
					return e.Op != OpEntry
				})
			}
		})
		if late && !args[i].AtEntry {
			args[i].Value = Value{Kind: Unavailable, Text: cause}
		}
	}
	return args
}
