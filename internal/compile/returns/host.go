package returns

import (
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/binary/locate"
)

// Process says who will run the probed file. The zero value is anyone.
type Process struct {
	// PID is a running process, and Command the program that will be started.
	PID     int
	Command string
	// Follow is set if its descendants are traced too.
	Follow bool
	// Unfiltered is set if other processes trap on the probes as well, so that
	// none should be added to a library that they share.
	Unfiltered bool
}

// Host is a probed file with the files that run beside it.
type Host struct {
	file  *File
	files []*File
	signs signs
	// binds is set if files has all that the loader could bind a symbol to.
	binds bool
}

// NewHost finds the files that run beside f. Those that it passes to open stay
// open for as long as f; open returns nil for one that it cannot read.
func NewHost(f *File, p Process, open func(*locate.Found) *File) *Host {
	s := survey{Host: &Host{file: f}, open: open, complete: true}
	s.addProcess(p)
	runs := slices.Contains(s.files, f)
	if f.ELF.IsExecutable() && !runs {
		s.files, s.complete = nil, true // the process only launches it
	}
	s.add(f)
	s.addNeeded()

	s.signs = f.shows(true)
	for _, other := range s.files {
		s.signs = s.signs.and(other.shows(other == f || s.signs.Strength < Strong))
	}
	alone := runs && !p.Follow
	known := alone && (f.ELF.IsExecutable() || p.PID != 0 || !s.files[0].launches())
	// A launcher needs little but the C library.
	s.binds = (known || alone && !f.isRuntime()) && s.complete && !p.Unfiltered
	switch {
	case !known && !f.ELF.IsExecutable():
		s.doubt(signf(Weak, "%s may run in any program: if that switches stacks or throws through it, the program aborts under a uretprobe", f.name()))
	case !s.complete && p != Process{}:
		s.doubt(signf(Weak, "a library that runs with %s cannot be read, and a uretprobe may harm it", f.name()))
	}
	return s.Host
}

// launches reports whether a program may replace itself with another, as env
// and the shells do.
func (f *File) launches() bool {
	return f.first("execve", "execv", "execvp", "execvpe", "execl", "execle", "execlp", "fexecve", "execveat", "runtime.main") != "" ||
		f.isStatic()
}

// survey is a Host in the making.
type survey struct {
	*Host
	open     func(*locate.Found) *File
	complete bool
	preloads []string
}

func (s *survey) doubt(sign Sign) { s.signs = s.signs.and(signs{Sign: sign, strays: true}) }

func (s *survey) add(f *File) {
	if !slices.Contains(s.files, f) {
		s.files = append(s.files, f)
	}
}

// take adds a file unless it is there already, and returns it or nil.
func (s *survey) take(found *locate.Found) *File {
	if found == nil {
		s.complete = false
		return nil
	}
	if info, err := found.File.Stat(); err == nil {
		for _, f := range append([]*File{s.file}, s.files...) {
			if f.Info.Identity.SameFile(info) {
				_ = found.File.Close()
				s.add(f)
				return f
			}
		}
	}
	f := s.open(found)
	if f == nil {
		s.complete = false
		return nil
	}
	s.add(f)
	return f
}

func (s *survey) addProcess(p Process) {
	if p.PID != 0 {
		var mapped []*locate.Found
		mapped, s.complete = locate.Mapped(p.PID)
		for _, found := range mapped {
			s.take(found)
		}
	} else if path, err := exec.LookPath(p.Command); err == nil {
		found, _ := locate.Find(path, 0) // one that cannot be read is an unknown host
		s.take(found)
		s.preloads = strings.FieldsFunc(os.Getenv("LD_PRELOAD"), func(r rune) bool { return r == ':' || r == ' ' })
	}
	s.addNeeded()
}

// addNeeded adds the libraries that the files need, in the loader's order.
func (s *survey) addNeeded() {
	loaders := map[*File][]locate.Loader{}
	for done := 0; done < len(s.files); done++ { //nolint:intrange // the list grows meanwhile
		f := s.files[done]
		chain := append(slices.Clip(loaders[f]), locate.Loader{Path: f.Info.Path, ELF: f.ELF.ELF})
		names := f.needed()
		if done == 0 && len(names) > 0 {
			names = slices.Concat(s.preloads, names)
		}
		for _, name := range names {
			if slices.ContainsFunc(s.files, func(f *File) bool { return f.soname() == name }) {
				continue
			}
			if library := s.take(locate.Needed(name, chain)); library != nil {
				loaders[library] = chain
			}
		}
	}
}

// function is one in any of a host's files.
type function struct {
	*File
	entry uint64
}

// definitions returns every function that a symbol may be bound to, or none if
// that is not known. To follow too many is harmless.
func (h *Host) definitions(symbol string) []function {
	if !h.binds {
		return nil
	}
	var found []function
	for _, f := range h.files {
		for _, s := range f.ELF.Lookup(symbol) {
			switch {
			case s.Undefined || s.Local:
			case s.Kind == elfsym.IFunc || !f.ELF.IsCode(s.Addr):
				return nil
			default:
				found = append(found, function{f, s.Addr})
			}
		}
	}
	return found
}
