package returns

import "github.com/goprobe/goprobe/internal/arch"

// Files returns the probed file and those that run beside it.
func (h *Host) Files() []*File { return h.files }

// Imported returns the symbol that a direct call or jump reaches through the PLT, or "".
func (f *File) Imported(target uint64) string {
	return f.destinationOf(arch.Exit{Kind: arch.TailCall, Target: target}).symbol
}

// ImportedAt returns the symbol whose address the loader puts in a slot, or "".
func (f *File) ImportedAt(slot uint64) string { return f.imports()[slot] }
