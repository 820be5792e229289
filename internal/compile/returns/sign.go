package returns

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/goprobe/goprobe/internal/binary/pclntab"
	"github.com/goprobe/goprobe/internal/ir"
)

// Strength says how likely a uretprobe is to do harm.
type Strength int

const (
	// None leaves the uretprobe in place.
	None Strength = iota
	// Weak allows one only where nothing else would see the return.
	Weak
	// Strong allows none.
	Strong
)

// Sign is a reason to avoid a uretprobe.
type Sign struct {
	Strength Strength
	// Reason is a clause that can follow "because".
	Reason string
}

func signf(strength Strength, format string, args ...any) Sign {
	return Sign{strength, fmt.Sprintf(format, args...)}
}

// or returns the stronger sign, or s if neither is.
func (s Sign) or(other Sign) Sign {
	if other.Strength > s.Strength {
		return other
	}
	return s
}

// signs is what some files show.
type signs struct {
	Sign
	// switches is set if stacks are switched, and strays if a thread may leave
	// its stack in some other way, or in code that is not known.
	switches, strays bool
}

func (s signs) and(other signs) signs {
	return signs{s.or(other.Sign), s.switches || other.switches, s.strays || other.strays}
}

func (s signs) stacks() ir.Stacks {
	switch {
	case s.switches:
		return ir.SwitchedStacks
	case s.strays:
		return ""
	default:
		return ir.OneStack
	}
}

const (
	harmOfSwitch = "a uretprobe then returns to the wrong caller"
	harmOfUnwind = "a uretprobe aborts a program that unwinds through it"
)

// linkedSigns are told by the symbols that a file imports or defines.
var linkedSigns = []struct {
	symbols []string
	// shows has a reason that takes the file and the symbol.
	shows signs
}{
	{
		[]string{"swapcontext", "makecontext", "setcontext", "jump_fcontext", "co_switch"},
		signs{Sign: Sign{Strong, "%s switches stacks with %s, and " + harmOfSwitch}, switches: true},
	},
	{
		[]string{"__gxx_personality_v0", "__cxa_throw", "rust_eh_personality", "objc_exception_throw"},
		signs{Sign: Sign{Strong, "%s has exceptions (%s), and " + harmOfUnwind}},
	},
	{
		[]string{"sigaltstack", "sigstack"},
		signs{Sign: Sign{Weak, "%s calls %s, and a uretprobe in a handler on another stack can kill the program"}, strays: true},
	},
	{
		[]string{"dlopen", "dlmopen"},
		signs{Sign: Sign{Weak, "%s calls %s, and if what it loads throws through a uretprobe, the program aborts"}, strays: true},
	},
	{
		[]string{"backtrace", "_Unwind_Backtrace", "unw_backtrace", "pthread_cancel", "pthread_exit", "thrd_exit"},
		signs{Sign: Sign{Weak, "%s calls %s, whose walk of the stack stops at a uretprobe"}},
	},
	{
		[]string{"longjmp", "_longjmp", "siglongjmp", "__longjmp_chk"},
		signs{Sign: Sign{Weak, "%s calls %s, and the kernel goes on counting the uretprobes that it skips"}},
	},
}

func (f *File) findLinkedSigns() signs {
	if f.isRuntime() {
		return signs{}
	}
	var found signs
	for _, s := range linkedSigns {
		if symbol := f.first(s.symbols...); symbol != "" {
			s.shows.Reason = fmt.Sprintf(s.shows.Reason, f.name(), symbol)
			found = found.and(s.shows)
		}
	}
	found.Sign = found.or(f.unwinder())
	if f.isStatic() && f.ELF.Stripped() {
		found = found.and(signs{Sign: signf(Weak, "%s has no symbols that would tell whether a uretprobe harms it", f.name()), strays: true})
	}
	return found
}

// unwinder finds code that unwinds, or is unwound, where symbols may not tell.
func (f *File) unwinder() Sign {
	comment, _ := f.ELF.SectionData(".comment") // it need not be there
	isCPlusPlus := func(library string) bool { return strings.Contains(library, "c++") }
	if pclntab.IsGo(f.ELF) || bytes.Contains(comment, []byte("rustc")) || slices.ContainsFunc(f.needed(), isCPlusPlus) {
		return signf(Strong, "%s has C++, Rust or Go code, and %s", f.name(), harmOfUnwind)
	}
	// A static C library brings the unwinder and clean-ups of its own, which
	// run only when a thread is ended.
	idle := f.isStatic() && !f.ELF.Stripped() && f.first("pthread_cancel", "pthread_exit", "thrd_exit") == ""
	if !idle && (f.ELF.Section(".gcc_except_table") != nil || f.first("__gcc_personality_v0", "_Unwind_RaiseException", "_Unwind_ForcedUnwind") != "") {
		return signf(Strong, "%s has clean-ups for an unwinder to run, and a uretprobe makes it skip them", f.name())
	}
	return Sign{}
}

// shows returns the file's signs. Its code is searched only if thorough is set.
func (f *File) shows(thorough bool) signs {
	found := f.linked()
	if found.switches {
		return found
	}
	if !thorough {
		return found.and(signs{strays: !f.isRuntime()})
	}
	return found.and(signs{Sign: f.switcher(), switches: f.switcher().Strength > None})
}

// returnAddressUsers are the C library's functions that keep their return
// address, or find their caller by it, without their leading underscores.
var returnAddressUsers = []string{
	"setjmp", "sigsetjmp", "getcontext", "swapcontext", "vfork", "libc_vfork",
	"dlopen", "dlmopen", "dlsym", "dlvsym", "backtrace", "mcount", "fentry__",
}

func isReturnAddressUser(symbol string) bool {
	name := strings.TrimLeft(symbol, "_")
	return slices.Contains(returnAddressUsers, name) || strings.HasPrefix(name, "x86.get_pc_thunk") || strings.HasPrefix(name, "Unwind_")
}

func (f *File) usesReturnAddress(entry uint64) bool {
	for _, s := range f.ELF.SymbolsAt(entry) {
		if isReturnAddressUser(s.Name) {
			return true
		}
	}
	// The C library's own readers are all known by name.
	fn, err := f.Decode(entry)
	return err == nil && !f.isRuntime() && fn.ReadsReturnAddress()
}

// ownSign returns what the function's own code, and its tail calls, show.
func (w *walk) ownSign() Sign {
	var user string
	for _, c := range w.chains {
		user = cmp.Or(user, c.addressUser)
	}
	switch {
	case w.usesReturnAddress(w.Entry):
		return signf(Strong, "the function uses its return address, which a uretprobe replaces")
	case user != "":
		return signf(Strong, "it ends in a tail call to %s, which uses the return address that a uretprobe replaces", user)
	default:
		return Sign{}
	}
}

// callSign returns what the function's calls show. It takes the longest to find.
func (w *walk) callSign() Sign {
	switch {
	case len(w.loops) > 0:
		return signf(Weak, "it jumps back to its start, and a uretprobe would fire for each turn")
	case w.callsBack(w.Entry):
		return signf(Weak, "it may call its user's code: if that throws through it, the program aborts under a uretprobe")
	case w.mayRecurse(w.Func):
		return signf(Weak, "it may call itself, and the kernel drops uretprobes nested more than 64 deep")
	default:
		return Sign{}
	}
}
