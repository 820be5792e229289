package compile

import (
	"os"
	"slices"

	"github.com/goprobe/goprobe/internal/binary/locate"
	"github.com/goprobe/goprobe/internal/compile/returns"
	"github.com/goprobe/goprobe/internal/ir"
)

func (b *Binary) newExits() *returns.File {
	return returns.NewFile(returns.Code{
		Info: b.info, ELF: b.elf, Arch: b.arch, Text: b.text,
		Around: b.codeAt, Decode: b.decode, Check: b.checkProbe, Frame: b.frameAt, Label: b.label,
		IsCompiledGo: func(addr uint64) bool {
			f := b.goFuncAt(addr)
			return f != nil && !f.IsAssembly()
		},
	})
}

// host returns the binary with the files that run beside it in a process.
func (b *Binary) host(p returns.Process) *returns.Host {
	if b.hosts[p] == nil {
		b.hosts[p] = returns.NewHost(b.exits(), p, b.openBeside)
	}
	return b.hosts[p]
}

// Beside returns the open file that a site's Elsewhere names.
func (b *Binary) Beside(file ir.Binary) *os.File {
	return b.beside[slices.IndexFunc(b.beside, func(other *Binary) bool { return other.info == file })].file
}

func (b *Binary) openBeside(found *locate.Found) *returns.File {
	other, err := Open(found.File, found.Path, OpenOptions{Root: found.Root, Offline: true})
	if err != nil {
		return nil
	}
	b.beside = append(b.beside, other)
	return other.exits()
}
