package bpfgen

import (
	"fmt"
	"strings"
	"sync"

	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"
)

// kernelTypes is read only when a program needs a kernel structure.
var kernelTypes = sync.OnceValues(func() (*btf.Spec, error) {
	spec, err := btf.LoadKernelSpec()
	if err != nil {
		return nil, fmt.Errorf("this needs the kernel's BTF (CONFIG_DEBUG_INFO_BTF): %w", err)
	}
	return spec, nil
})

// Preload starts reading the kernel's types, for a caller that has other work
// to do before Generate.
func Preload() { go kernelTypes() } //nolint:errcheck // Generate reports the error if it matters.

// member returns the offset and size of "struct.member.member".
func (e *emitter) member(path string) (offset, size int) {
	names := strings.Split(path, ".")
	var root *btf.Struct
	spec, err := kernelTypes()
	if err == nil {
		err = spec.TypeByName(names[0], &root)
	}
	if err != nil {
		e.fail(fmt.Errorf("find %s in the kernel: %w", path, err))
		return 0, 0
	}
	var typ btf.Type = root
	for _, name := range names[1:] {
		var at int
		if at, typ = findMember(typ, name); typ == nil {
			e.fail(fmt.Errorf("this kernel has no %s", path))
			return 0, 0
		}
		offset += at
	}
	size, _ = btf.Sizeof(typ) // every member has a size
	return offset, size
}

// findMember also looks inside anonymous members.
func findMember(typ btf.Type, name string) (int, btf.Type) {
	var members []btf.Member
	switch t := btf.UnderlyingType(typ).(type) {
	case *btf.Struct:
		members = t.Members
	case *btf.Union:
		members = t.Members
	}
	for _, m := range members {
		if m.Name == name {
			return int(m.Offset.Bytes()), m.Type
		}
		if m.Name == "" {
			if at, inner := findMember(m.Type, name); inner != nil {
				return int(m.Offset.Bytes()) + at, inner
			}
		}
	}
	return 0, nil
}

// enumerator returns a constant whose value depends on the configuration.
func (e *emitter) enumerator(enum, name string) int {
	var typ *btf.Enum
	spec, err := kernelTypes()
	if err == nil {
		err = spec.TypeByName(enum, &typ)
	}
	if err != nil {
		e.fail(fmt.Errorf("find %s in the kernel: %w", name, err))
		return 0
	}
	for _, v := range typ.Values {
		if v.Name == name {
			return int(v.Value)
		}
	}
	e.fail(fmt.Errorf("this kernel has no %s", name))
	return 0
}

// chase follows members from the kernel address in R0, each read as its own
// size. A nil pointer on the way gives 0.
func (e *emitter) chase(paths ...string) {
	for _, path := range paths {
		e.readKernel(e.member(path))
	}
}

// current is chase from the running task.
func (e *emitter) current(paths ...string) {
	e.emit(asm.FnGetCurrentTask.Call())
	e.chase(paths...)
}

func (e *emitter) readKernel(offset, size int) {
	e.address(asm.R3, asm.R0, offset)
	e.address(asm.R1, asm.RFP, wordVar)
	e.emit(
		asm.Mov.Imm(asm.R2, int32(size)),
		asm.FnProbeReadKernel.Call(),
		asm.LoadMem(asm.R0, asm.RFP, wordVar, sizeOf(size)),
	)
}

// dispatched is chase from what the tracing core knows of the uprobe that is
// firing. It is set for perf and tracefs uprobes, not for uprobe_multi.
func (e *emitter) dispatched(paths ...string) {
	e.current("task_struct.utask", "uprobe_task.vaddr")
	e.chase(paths...)
}
