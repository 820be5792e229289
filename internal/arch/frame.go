package arch

// depth is how far a pointer is below the stack pointer's value at entry.
type depth struct {
	bytes int64
	kind  depthKind
}

type depthKind uint8

const (
	depthUnknown depthKind = iota
	depthExact
	depthAtLeast // after alloca or an alignment
)

// inFrame reports whether the function certainly still has a frame.
func (d depth) inFrame() bool { return d.kind != depthUnknown && d.bytes > 0 }

// frame is the state of the stack before an instruction.
type frame struct {
	sp, fp  depth
	reached bool
}

func (f frame) grow(n int64) frame {
	f.sp.bytes += n
	return f
}

// deepen lowers the stack pointer by an unknown amount.
func (f frame) deepen() frame {
	if f.sp.kind == depthExact {
		f.sp.kind = depthAtLeast
	}
	return f
}

func (f frame) lose() frame {
	f.sp = depth{}
	return f
}

// mark sets the frame pointer to the stack pointer plus n, unless the prologue
// has done so already.
func (f frame) mark(n int64) frame {
	if f.fp.kind == depthUnknown {
		f.fp = depth{bytes: f.sp.bytes - n, kind: f.sp.kind}
	}
	return f
}

// restore sets the stack pointer to the frame pointer plus n.
func (f frame) restore(n int64) frame {
	f.sp = depth{bytes: f.fp.bytes - n, kind: f.fp.kind}
	return f
}

// frameWalk spreads the stack's state along a function's branches. Compiled
// code has one depth at each instruction, so the first path to arrive decides.
type frameWalk struct {
	*Func
	frames []frame
	// A call may never return, and what follows it then belongs to another
	// path. So the instructions after calls wait until nothing else is left.
	now, later []arrival
}

type arrival struct {
	index int
	frame frame
}

// depths returns the stack pointer's depth before each instruction.
func (f *Func) depths() []depth {
	if f.spDepths != nil {
		return f.spDepths
	}
	w := frameWalk{Func: f, frames: make([]frame, len(f.insns))}
	entry, _ := f.index(f.entry)
	w.spread(arrival{entry, frame{sp: depth{kind: depthExact}}})
	// What no branch reaches is mostly the cases of a switch. Padding is not,
	// and it runs on into code that is already settled.
	if cases, ok := w.switchFrame(); ok {
		for i := range f.insns {
			w.spread(arrival{i, cases})
		}
	}
	f.spDepths = make([]depth, len(f.insns))
	for i, state := range w.frames {
		if f.insns[i].flow == flowReturn && state.sp.inFrame() {
			// Something moved the stack unseen, so nothing is certain.
			clear(f.spDepths)
			break
		}
		f.spDepths[i] = state.sp
	}
	return f.spDepths
}

func (w *frameWalk) switchFrame() (deepest frame, found bool) {
	for i, state := range w.frames {
		if state.reached && w.insns[i].flow == flowIndirectJump && (!found || state.sp.bytes > deepest.sp.bytes) {
			deepest, found = state, true
		}
	}
	return deepest, found
}

func (w *frameWalk) spread(first arrival) {
	w.now = append(w.now, first)
	for len(w.now)+len(w.later) > 0 {
		var next arrival
		if len(w.now) > 0 {
			next, w.now = w.now[len(w.now)-1], w.now[:len(w.now)-1]
		} else {
			next, w.later = w.later[0], w.later[1:]
		}
		if !w.frames[next.index].reached {
			w.visit(next.index, next.frame)
		}
	}
}

func (w *frameWalk) visit(i int, state frame) {
	state.reached = true
	w.frames[i] = state
	in := &w.insns[i]
	state = w.arch.set.adjust(in, state)
	if in.flow == flowBranch || in.flow == flowJump {
		if target, ok := w.index(in.target); ok {
			w.now = append(w.now, arrival{target, state})
		}
	}
	switch {
	case !in.flow.continues() || i+1 == len(w.insns) || w.insns[i+1].addr != in.end():
	case in.flow.isCall():
		w.later = append(w.later, arrival{i + 1, state})
	default:
		w.now = append(w.now, arrival{i + 1, state})
	}
}

// PrologueDepth returns how far the stack pointer at addr is below its value at
// the start of code, if no branch or call comes before addr.
func (a *Arch) PrologueDepth(code Code, addr uint64) (int64, bool) {
	state := frame{sp: depth{kind: depthExact}}
	for in, err := range a.instructions(code) {
		if err == nil && in.addr == addr {
			return state.sp.bytes, state.sp.kind == depthExact
		}
		if err != nil || in.flow != flowNext {
			break
		}
		state = a.set.adjust(&in, state)
	}
	return 0, false
}
