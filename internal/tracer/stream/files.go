package stream

import (
	"fmt"
	"os"
	"slices"

	"github.com/goprobe/goprobe/internal/ir"
)

// Files watches the probed files. A uprobe belongs to an inode and an offset,
// so it neither follows a rebuild nor notices new contents.
type Files struct {
	watched []ir.Binary
	// remedy is what to do about stale probes.
	remedy string
}

// Files starts to watch those of the stream.
func (s *Stream) Files() *Files {
	f := &Files{remedy: "trace it anew"}
	if s.Keep && s.seat != nil {
		f.remedy += fmt.Sprintf(", after 'goprobe stream rm %s'", s.seat.name)
	}
	for i := range s.Probes {
		// The file of another tool's event is unknown.
		if b := s.Probes[i].Binary; b.Identity.Inode != 0 && !slices.Contains(f.watched, b) {
			f.watched = append(f.watched, b)
		}
	}
	// A process is traced in the file that it runs, which may long have left its path.
	f.watched = slices.DeleteFunc(f.watched, func(b ir.Binary) bool {
		info, err := os.Stat(b.Path)
		return s.PID != 0 && (err != nil || !b.Identity.Unchanged(info))
	})
	return f
}

// Check warns once of each file that another has replaced. It fails if one was
// written to, as its probes may now be in the middle of other instructions.
func (f *Files) Check(warn func(string)) (failure error) {
	f.watched = slices.DeleteFunc(f.watched, func(b ir.Binary) bool {
		switch info, err := os.Stat(b.Path); {
		case err != nil || b.Identity.Unchanged(info): // nothing can start from a path that is gone
			return false
		case b.Identity.SameFile(info):
			failure = fmt.Errorf("%s was changed in place, so its probes are stale: hits since then may be wrong\n%s", b.Path, f.remedy)
		default:
			warn(b.Path + " was replaced, and processes that load the new file are not traced")
		}
		return true
	})
	return failure
}
