package testenv

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
)

// BPFObject is a program, map or link in the kernel.
type BPFObject struct {
	Kind string // "prog", "map" or "link"
	ID   uint32
}

var fdinfoID = regexp.MustCompile(`(?m)^(prog|map|link)_id:\s+(\d+)$`)

// BPFObjects lists what a process holds open, and the maps that its programs
// use. Unlike a count over the whole machine, other tests do not disturb it.
func BPFObjects(t T, pid int) []BPFObject {
	t.Helper()
	paths, err := filepath.Glob(fmt.Sprintf("/proc/%d/fdinfo/*", pid))
	check(t, err)
	var objects []BPFObject
	for _, path := range paths {
		info, _ := os.ReadFile(path) // The descriptor may have been closed since.
		for _, m := range fdinfoID.FindAllStringSubmatch(string(info), -1) {
			id, err := strconv.ParseUint(m[2], 10, 32)
			check(t, err)
			objects = append(objects, BPFObject{m[1], uint32(id)})
			if m[1] == "prog" {
				objects = append(objects, mapsOf(t, ebpf.ProgramID(id))...)
			}
		}
	}
	return objects
}

func mapsOf(t T, id ebpf.ProgramID) []BPFObject {
	t.Helper()
	prog, err := ebpf.NewProgramFromID(id)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	check(t, err)
	defer prog.Close()
	info, err := prog.Info()
	check(t, err)
	ids, _ := info.MapIDs()
	var maps []BPFObject
	for _, id := range ids {
		maps = append(maps, BPFObject{"map", uint32(id)})
	}
	return maps
}

// Exists reports whether the kernel still has the object.
func (o BPFObject) Exists() bool {
	switch o.Kind {
	case "prog":
		next, err := ebpf.ProgramGetNextID(ebpf.ProgramID(o.ID - 1))
		return err == nil && uint32(next) == o.ID
	case "map":
		next, err := ebpf.MapGetNextID(ebpf.MapID(o.ID - 1))
		return err == nil && uint32(next) == o.ID
	default:
		l, err := link.NewFromID(link.ID(o.ID))
		if err == nil {
			l.Close()
		}
		return !errors.Is(err, fs.ErrNotExist)
	}
}

// AwaitReleased waits until the kernel has freed all the objects.
func AwaitReleased(t T, objects []BPFObject) {
	t.Helper()
	left := slices.Clone(objects)
	err := poll(func() bool {
		left = slices.DeleteFunc(left, func(o BPFObject) bool { return !o.Exists() })
		return len(left) == 0
	})
	if err != nil {
		t.Fatalf("BPF objects left behind: %v: %v", left, err)
	}
}
