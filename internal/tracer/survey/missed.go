package survey

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/prometheus/procfs"
)

// checkMovedCode finds sites in memory where the kernel puts no probe.
func (s *Survey) checkMovedCode(f *file) {
	for _, kind := range []struct {
		is    func(*procfs.ProcMap) bool
		cause string
	}{
		{func(m *procfs.ProcMap) bool { return !f.isMapped(m) }, "was copied to anonymous memory, as for huge pages"},
		{func(m *procfs.ProcMap) bool { return f.isMapped(m) && m.Perms.Write }, "is in a writable mapping"},
	} {
		var missed []site
		affected := f.running(s.traced, func(p *process) bool {
			bias, _ := p.bias(f)
			sites := f.where(func(at site) bool {
				m := p.mappingAt(bias + at.Addr)
				return m != nil && m.Perms.Execute && kind.is(m)
			})
			if len(sites) > len(missed) {
				missed = sites
			}
			return len(sites) > 0
		})
		if len(affected) > 0 {
			s.warnf("in %s, the code of %s %s, where no probe fires", pids(affected), events(missed), kind.cause)
		}
	}
}

// checkWorkers finds children that were forked before the trace, as a server's are.
func (s *Survey) checkWorkers(f *file) {
	if workers := f.running(s.children, nil); len(workers) > 0 {
		s.warnf("process %d has children that run %s too, and are not traced (%s); add --follow to trace them",
			s.scope.PID, filepath.Base(f.Path), pids(workers))
	}
}

// checkOtherVersions finds processes that the user may take to be running f.
func (s *Survey) checkOtherVersions(f *file) {
	var other string
	others := slices.DeleteFunc(slices.Clone(s.traced), func(p *process) bool {
		if _, loaded := p.bias(f); loaded {
			return true
		}
		for _, m := range p.maps() {
			if m.Perms.Execute && !f.isMapped(m) && s.resembles(p, m, f) {
				other = m.Pathname
				return false
			}
		}
		return true
	})
	switch {
	case other == "":
	case s.scope.Launched:
		s.warnOfOtherFile(other, f)
	default:
		s.warnf("the probes are not in the older or other version of %s that runs in %s: %s; restart it, or trace that file with -p",
			filepath.Base(f.Path), pids(others), other)
	}
}

func (s *Survey) warnOfOtherFile(other string, f *file) {
	s.warnf("the command runs %s, and the probes are in another file, %s", other, f.Path)
}

// version matches what an upgrade changes in a file's name.
var version = regexp.MustCompile(`(-[\d.]+)?\.so\b.*$|([-.]\d[\d.]*)?(\.old|\.bak|\.orig|~)?$`)

// resembles reports whether a mapping that is not of f could be taken for it: it
// has f's name but for the version and, unless the user named the process, its folder.
func (s *Survey) resembles(p *process, m *procfs.ProcMap, f *file) bool {
	path, deleted := nameOf(m)
	dir, name := filepath.Split(path)
	ownDir, ownName := filepath.Split(f.Path)
	dir, _, _ = strings.Cut(dir, "glibc-hwcaps/")
	sameStem := version.ReplaceAllString(name, "") == version.ReplaceAllString(ownName, "")
	if alike := dir == ownDir && sameStem || s.scope.PID != 0 && name == ownName; !alike {
		return false
	}
	// Some stacked file systems show another inode number in a mapping.
	info, err := os.Stat(p.path("root" + path))
	return deleted || err != nil || !f.Identity.SameFile(info)
}
