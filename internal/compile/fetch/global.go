package fetch

import (
	"slices"
	"strings"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/binary/pclntab"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
	"github.com/goprobe/goprobe/probespec"
)

// GlobalSite returns the site from which only globals are seen.
func (b *Binary) GlobalSite() Site {
	site := Site{Place: ir.Place{Addr: lang.NoCode, Offset: lang.NoCode}, Symbol: "global scope"}
	if pclntab.IsGo(b.ELF) {
		site.Language = debuginfo.Go
	}
	return site
}

// Globals is Args for values that are read with no probe, and so from no thread.
func (b *Binary) Globals(spec *probespec.Spec) (args []ir.Arg, notes []string, err error) {
	for _, arg := range spec.Args {
		ofThread := false
		probespec.Walk(arg.Value, func(v probespec.Value) {
			b, ok := v.(*probespec.Builtin)
			ofThread = ofThread || ok && b.Name != probespec.BuiltinPID
		})
		if ofThread {
			return nil, nil, needsThread(spec, arg, "belongs to a thread at a probe")
		}
	}
	all, notes, err := b.Args(spec, []Site{b.GlobalSite()})
	if err != nil {
		return nil, nil, err
	}
	for i, arg := range spec.Args {
		if err := checkGlobal(spec, arg, all[0][i].Value.Uses); err != nil {
			return nil, nil, err
		}
	}
	return all[0], notes, nil
}

func checkGlobal(spec *probespec.Spec, arg probespec.Arg, uses func(ir.Op) bool) error {
	switch {
	case uses(ir.OpThreadPointer):
		return needsThread(spec, arg, "is thread-local, so each thread has its own")
	case slices.ContainsFunc([]ir.Op{ir.OpReg, ir.OpTID, ir.OpCPU}, uses):
		return needsThread(spec, arg, "belongs to a thread at a probe")
	}
	return nil
}

func needsThread(spec *probespec.Spec, arg probespec.Arg, why string) error {
	return spec.Errorf(arg.Value.Pos(), "%s %s", arg.Value, why).Hint("'goprobe trace' reads it, at a function that the thread calls")
}

// noGlobal is noVariable at the GlobalSite of a file that has DWARF.
func (f *frame) noGlobal(v *probespec.Variable, name probespec.Name) error {
	err := f.errorf(name.Span, "%s has no global %q", f.Name, v.Name.Text)
	if v.File.Text != "" {
		err.Msg += " in " + v.File.String()
	}
	if _, symbols := f.findSymbols(v.Name); len(symbols) > 0 {
		return err.Hint("did you mean the data symbol @%s?", v.Name)
	}
	return err.Suggest("", v.Name.Text, f.dataNames(true)).Hint("a local or a parameter needs a probe, as with 'goprobe trace'")
}

// GlobalCompletions returns values at the GlobalSite that partial may be the start of.
func (b *Binary) GlobalCompletions(partial string) []string {
	names := b.SymbolNames("@")
	if !strings.HasPrefix(partial, "@") {
		for i := range names {
			names[i] = names[i][1:]
		}
	}
	site := b.GlobalSite()
	f := b.newRequest(&probespec.Spec{}).newFrame(&site)
	return append(names, f.memberCompletions(partial[:strings.LastIndexAny(partial, ".>")+1])...)
}

// Watched returns the memory of a spec's one value, and the arguments that show
// it before and after a write. Unless running, no pointer leads anywhere yet.
func (b *Binary) Watched(spec *probespec.Spec, running bool) (w ir.Watch, args []ir.Arg, notes []string, err error) {
	// Whatever cannot be read cannot be watched, for the same cause.
	if _, _, err = b.Globals(spec); err != nil {
		return w, nil, nil, err
	}
	site, arg := b.GlobalSite(), spec.Args[0]
	f := b.newRequest(spec).newFrame(&site)
	o, err := f.eval(arg.Value, wantsType(arg.Type))
	if err != nil {
		return w, nil, nil, err
	}
	o = f.Referent(o)
	w, bit, err := f.watchedBytes(o, arg)
	if err != nil {
		return w, nil, nil, err
	}
	if !running && f.followsPointer(w.Addr) {
		return w, nil, nil, f.errorf(arg.Value.Pos(), "%s is behind a pointer, which leads nowhere yet when a COMMAND starts", arg.Value).
			Hint("start the program first, and watch it with -p")
	}
	if arg.Type == nil && o.Type != nil && o.Type.Underlying().Kind == debuginfo.Pointer {
		// What the old pointer led to may be gone.
		arg.Type = &probespec.Type{Span: arg.Span, Kind: probespec.TypeHex}
	}
	for _, side := range [][2]string{ir.OldArg: {"old", ir.RegOld}, ir.NewArg: {"new", ir.RegNew}} {
		o.Place = lang.Place{Location: lang.ValueOf(ir.Reg(side[1])), Bit: bit}
		value, err := f.newShaper().cast(o, arg)
		if cause := unreadableCause(&value); err == nil && cause != "" {
			err = f.errorf(arg.Span, "%s cannot be watched as that type", arg.Value).Hint("give it a number's type, as in %s:x%d", arg.Value, 8*w.Size)
		}
		if err != nil {
			return w, nil, nil, err
		}
		args = append(args, ir.Arg{Name: side[0], Source: w.Source, Value: value})
	}
	return w, args, f.notes, nil
}

// watchedBytes returns what a debug register must cover, and o's first bit in it.
func (f *frame) watchedBytes(o lang.Object, arg probespec.Arg) (w ir.Watch, bit int64, err error) {
	size := f.newShaper().ownSize(o)
	if t := arg.Type; t != nil && t.Bits > 0 {
		if given := int64(t.Bits / 8 * max(t.Count, 1)); given < size || o.Type == nil && o.Size == 0 {
			size = given
		}
	}
	if o.Width > 0 {
		for size = 1; size <= 8 && o.Bit%(8*size)+o.Width > 8*size; {
			size *= 2
		}
		bit = o.Bit % (8 * size)
		if o.Width < 8*size {
			f.note("%s is a bitfield, so writes to those that share its bytes are hits too; --where 'old != new' leaves them out", arg.Value)
		}
	}
	addr, inMemory := o.Plus(-bit).Address(size)
	switch {
	case o.Fixed != nil || !inMemory:
		err = f.errorf(arg.Value.Pos(), "%s is not in memory, so nothing writes to it", arg.Value).Hint("name a variable, or a member or element of one")
	case !lang.IsScalarSize(size):
		err = f.errorf(arg.Span, "%s has %d bytes, and a watchpoint covers 1, 2, 4 or 8", arg.Value, size).
			Hint("name a member or an element, or watch its first bytes, as in %s:x%d", arg.Value, min(max(size&-size, 1), 8)*8)
	case addr.Op == ir.OpAddr && addr.N%size != 0:
		err = f.errorf(arg.Span, "%s is misaligned: a watchpoint of %d bytes needs an address that is a multiple of %[2]d", arg.Value, size).
			Hint("watch its first byte, as in %s:x8", arg.Value)
	}
	return ir.Watch{Source: arg.Value.String(), Addr: addr, Size: int(size)}, bit, err
}

// followsPointer reports whether addr reads memory that the loader does not fill.
func (f *frame) followsPointer(addr *ir.Expr) (follows bool) {
	got := f.ELF.Section(".got")
	addr.Walk(func(x *ir.Expr) bool {
		follows = follows || x.Op == ir.OpLoad && (got == nil || x.X.Op != ir.OpAddr || uint64(x.X.N)-got.Addr >= got.Size)
		return !follows
	})
	return follows
}
