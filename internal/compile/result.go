package compile

import (
	"bytes"
	"regexp"
	"slices"

	"github.com/goprobe/goprobe/internal/arch"
	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/compile/fetch"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
)

// silentLLVM matches the releases whose DWARF does not mark a changed convention: those with LLVM 14 or older.
var silentLLVM = regexp.MustCompile(`clang version (\d|1[0-4])\.|rustc version 1\.([1-5]?\d|6[0-4])\.`)

// checkResults keeps $retval from a function that may not set it. LLVM drops the
// result of a private function if no caller reads it, or all know it already.
func (c *compilation) checkResults(t *target) {
	if !fetch.ReadsResult(c.spec) {
		return
	}
	fates := map[*body]arch.Fate{}
	for i := range t.sites {
		s := &t.sites[i]
		fate, known := fates[s.body]
		if !known {
			fate = c.resultFate(s.body)
			fates[s.body] = fate
		}
		s.at.ResultDropped = fate == arch.Ignored
		if fate == arch.Unknown && !known {
			t.notef("the compiler may have dropped all or part of the result of %s, if its callers do not read it; $retval is then leftovers", t.title)
		}
	}
}

// resultFate is Used unless there is reason to doubt a body's result.
func (b *Binary) resultFate(h *body) arch.Fate {
	if !h.symbol.Local || h.goFunc != nil {
		return arch.Used
	}
	if h.dwarf == nil || !h.dwarf.Typed() {
		// The function may not have been optimised, or not be LLVM's.
		if comment, _ := b.elf.SectionData(".comment"); bytes.Contains(comment, []byte("clang")) || h.name.language == debuginfo.Rust {
			return max(b.fateAtCallers(h.entry, false, 0), arch.Unknown)
		}
		return arch.Used
	}
	result := h.dwarf.Result().Underlying()
	// Only its parameters show whether a Rust function was optimised.
	optimised := h.dwarf.Optimised() || h.dwarf.Language == debuginfo.Rust && len(h.dwarf.Params()) == 0
	switch words := (result.Size() + int64(b.arch.PtrSize) - 1) / int64(b.arch.PtrSize); {
	case !silentLLVM.MatchString(h.dwarf.Producer()) || !optimised:
		return arch.Used
	case result.Kind == debuginfo.Float:
		return b.fateAtCallers(h.entry, true, 0)
	case result.Size() <= largestInVectors && !result.PassedByReference() && holdsFloat(result, 0) && (words <= 2 || b.arch.Name == ir.ARM64):
		return min(max(b.fateAtCallers(h.entry, true, 0), b.fateAtCallers(h.entry, false, 0)), arch.Unknown)
	case result.Kind == debuginfo.Void || result.PassedByReference() || words > 2:
		return arch.Used // it is not read from the register
	case words == 2 && (result.Kind == debuginfo.Struct || result.Kind == debuginfo.Union):
		return min(b.fateAtCallers(h.entry, false, 0), arch.Unknown) // each word is dropped on its own
	default:
		return b.fateAtCallers(h.entry, false, 0)
	}
}

// largestInVectors is four doubles, as arm64 returns them.
const largestInVectors = 32

func holdsFloat(t *debuginfo.Type, depth int) bool {
	switch t = t.Underlying(); {
	case t.Kind == debuginfo.Float || t.Kind == debuginfo.Complex || depth > lang.MaxNesting:
		return true
	case t.Kind == debuginfo.Array:
		return holdsFloat(t.Elem(), depth+1)
	default:
		return slices.ContainsFunc(lang.AllMembers(t), func(m debuginfo.Member) bool { return !m.Static && holdsFloat(m.Type, depth+1) })
	}
}

// fateAtCallers weighs what the callers of a private function do with its result.
func (b *Binary) fateAtCallers(entry uint64, float bool, depth int) arch.Fate {
	const deepest = 3
	callers := b.text().Callers(entry)
	if !slices.ContainsFunc(callers, func(addr uint64) bool { return b.bodyAt(addr).entry != entry }) {
		return arch.Used // it is called through a pointer, so it keeps the convention
	}
	fate := arch.Ignored
	for _, addr := range callers {
		caller := b.bodyAt(addr)
		f, err := b.decode(caller.entry)
		if err != nil {
			fate = max(fate, arch.Unknown)
			continue
		}
		// Only if the caller passes the result on does its own fate matter.
		own := f.ResultOf(addr, float, arch.Ignored)
		if own != f.ResultOf(addr, float, arch.Used) {
			switch {
			case caller.entry == entry || b.returnsNothing(caller.entry):
			case !caller.symbol.Local:
				own = arch.Used
			case depth < deepest:
				own = max(own, b.fateAtCallers(caller.entry, float, depth+1))
			default:
				own = arch.Unknown
			}
		}
		if fate = max(fate, own); fate == arch.Used {
			break
		}
	}
	return fate
}

func (b *Binary) returnsNothing(entry uint64) bool {
	data, err := b.dwarf()
	if err != nil {
		return false
	}
	f, _ := data.FunctionAt(entry) // damage is reported where values are read
	return f != nil && f.Outermost().Typed() && f.Outermost().Result().Underlying().Kind == debuginfo.Void
}
