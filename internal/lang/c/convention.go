package c

import (
	"regexp"

	"github.com/goprobe/goprobe/internal/arch"
	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
)

var (
	// A clone loses or changes parameters, and these two sorts may lose the result.
	cloneSuffix      = regexp.MustCompile(`\.(isra|constprop|part|specialized|argprom|argelim)\b`)
	resultlessSuffix = regexp.MustCompile(`\.(isra|part|retelim)\b`)
)

// Values of DW_AT_calling_convention: DWARF's, and then LLVM's own.
const (
	statedNormal       = 1
	statedNoCall       = 3
	statedStdcall      = 0xb1
	statedWin64        = 0xc1
	statedSysV         = 0xc2
	statedPreserveMost = 0xc9
	statedPreserveAll  = 0xca
)

// win64 is Microsoft's convention for x86-64, which ms_abi asks for. The caller
// leaves room on the stack for the four registers.
var win64 = arch.Convention{Args: []string{"cx", "dx", "r8", "r9"}, Results: []string{"ax"}, StackArgs: 40}

// Convention is the platform's, unless an attribute or the optimiser changed it.
func (Language) Convention(f *lang.Frame) lang.Convention {
	c := lang.Convention{
		Convention: f.Arch.C,
		// On i386 an optimiser passes the arguments of a static function in registers.
		OwnArgs:    cloneSuffix.MatchString(f.Symbol) || f.Arch.Name == ir.I386 && f.IsPrivate() && !f.IsUnoptimised(),
		OwnResults: resultlessSuffix.MatchString(f.Symbol),
	}
	if f.Scope() == nil {
		return c
	}
	switch fn := f.Scope().Func; fn.Convention {
	case 0, statedNormal, statedStdcall, statedSysV, statedPreserveMost, statedPreserveAll:
		// Up to release 14, LLVM does not say that it dropped an argument of a private function.
		c.OwnArgs = c.OwnArgs || !builtByGCC(f) && f.IsPrivate() && fn.Optimised()
		if !c.OwnArgs && !fn.Inlined() && fn.Language != debuginfo.Rust {
			infer(f, fn, &c)
		}
	case statedWin64:
		c.Convention = win64
	case statedNoCall:
		c.OwnArgs, c.OwnResults = true, true
	default:
		c.OwnArgs, c.OwnResults = true, c.OwnResults || lang.IsRecord(fn.Result().Underlying())
	}
	return c
}

// infer finds the attributes that DWARF leaves out, from where the parameters are:
// gcc's ms_abi, and on i386 regparm and fastcall.
func infer(f *lang.Frame, fn *debuginfo.Function, c *lang.Convention) {
	if f.Arch.Name == ir.ARM64 || f.Arch.Name == ir.AMD64 && !builtByGCC(f) {
		return
	}
	entry := fn.ScopeAt(fn.Entry, 0)
	scalar := func(v *debuginfo.Variable) debuginfo.Location {
		if lang.IsInteger(v.Type.Underlying()) {
			return entry.Locate(v)
		}
		return lang.Nowhere(lang.NotPlaced)
	}
	layout := platformLayout(f, fn)
	disputed := f.Disputed(layout, scalar)
	switch {
	case f.Arch.Name == ir.I386 && !disputed && f.IsUnoptimised():
		code, err := fn.Code()
		c.OwnArgs = err == nil && code.CopiesIncoming(fn.BodyStart(), "ax", "cx", "dx")
	case f.Arch.Name == ir.I386 && !disputed:
		c.OwnArgs = mayBeRegparm(f, fn, layout)
	case f.Arch.Name == ir.AMD64 && disputed && !f.Disputed(win64Layout(f, fn, f.IsUnoptimised()), scalar):
		c.Convention = win64
	default:
		c.OwnArgs = disputed && f.Arch.Name == ir.I386 // x86-64 has no third convention
	}
}

// mayBeRegparm doubts the layout of an optimised i386 function that copies a parameter
// into its frame, for DWARF then does not say where that arrived. A struct that fits
// regparm's registers may have come in them. If LLVM places no integer on the stack
// either, its code must reach the layout's last word, as none does under regparm.
func mayBeRegparm(f *lang.Frame, fn *debuginfo.Function, layout *lang.Call) bool {
	entry, registers, copies, placed := fn.ScopeAt(fn.Entry, 0), int64(3), false, false
	for _, p := range layout.Params {
		t, at := p.Type.Underlying(), entry.Locate(p.Variable)
		copied := at.Cause == debuginfo.InPrologue
		if copied && lang.IsRecord(t) && !t.PassedByReference() && t.Size() <= 4*registers {
			return true
		}
		if copies = copies || copied; lang.IsInteger(t) {
			registers -= (t.Size() + 3) / 4
			placed = placed || at.Kind == debuginfo.Memory
		}
	}
	if !copies || placed || builtByGCC(f) {
		return false
	}
	last := layout.Params[len(layout.Params)-1]
	if last.Location.Kind != debuginfo.Memory {
		return true
	}
	addr, size := last.Location.X, last.Type.Size()
	if addr.Op == ir.OpLoad { // a hidden pointer
		addr, size = addr.X, 4
	}
	_, offset := addr.Split()
	return !fn.ReachesStack(offset + (size-1)&^3)
}

func isWin64(f *lang.Frame) bool { return f.Convention().StackArgs == win64.StackArgs }

// win64Layout gives each parameter one word: itself if it has 1, 2, 4 or 8 bytes,
// and otherwise a pointer to it. With spilled, the words are where unoptimised
// code stores them, in the room that the caller left.
func win64Layout(f *lang.Frame, fn *debuginfo.Function, spilled bool) *lang.Call {
	layout, args := &lang.Call{}, f.ArgAllocator(win64)
	if spilled {
		args = f.ArgAllocator(arch.Convention{StackArgs: f.Arch.EntryCFA})
	}
	inWord := func(t *debuginfo.Type) bool { return lang.IsScalarSize(t.Size()) && !t.PassedByReference() }
	if t := fn.Result(); t.Underlying().Kind != debuginfo.Void {
		result := lang.Slot{Type: t, Location: lang.ValueOf(ir.Reg(win64.Results[0]))}
		switch u := t.Underlying(); {
		case u.Kind == debuginfo.Float && inWord(t), t.Size() == 16 && (u.Vector || lang.IsInteger(u)):
			result.Location = f.InVector(0)
		case !inWord(t):
			result.Location = ResultInMemory(f, args)
		}
		layout.Results = []lang.Slot{result}
	}
	known := true
	for _, v := range fn.Params() {
		param := lang.Slot{Variable: v, Type: v.Type}
		switch known = known && v.Type.Size() > 0; {
		case !known:
			param.Location = lang.Nowhere(lang.NotPlaced)
		case !inWord(v.Type):
			param.Location = args.Pointer()
		case len(args.Ints) == 0:
			param.Location = args.Push(8, 8)
		case v.Type.Underlying().Kind == debuginfo.Float:
			param.Location, args.Ints = f.InVector(len(win64.Args)-len(args.Ints)), args.Ints[1:]
		default:
			param.Location, _ = args.InRegisters(lang.IntegerWords(8, 8))
		}
		layout.Params = append(layout.Params, param)
	}
	if known {
		checkWhole(fn, layout, args)
	}
	return layout
}
