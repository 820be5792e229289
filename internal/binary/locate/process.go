package locate

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// process is the files that a running process executes.
type process struct {
	pid int
	// dir is the /proc folder of a thread that is still alive.
	dir string
	// jail is the process's root as the kernel prints it: "/" but after chroot.
	jail  string
	files []mapping
}

// mapping is one executable range of a file.
type mapping struct {
	span  string // as map_files names it
	inode uint64
	// path is the kernel's name for the file, without "(deleted)".
	path string
}

func findMapped(name string, pid int) (*Found, error) {
	p, err := readProcess(pid)
	if err != nil {
		return nil, err
	}
	switch matches := p.match(name); len(matches) {
	case 0:
		if base := filepath.Base(name); p.mapsAsData(base) && !slices.ContainsFunc(p.files, func(m mapping) bool { return filepath.Base(m.path) == base }) {
			return nil, fmt.Errorf("process %d has mapped %q, but runs no code from the file\nif it copied the code to anonymous memory, as for huge pages, no probe can fire there", pid, name)
		}
		return nil, fmt.Errorf("process %d has not mapped %q; it runs %s\n  for a file that it will load later, leave out -p",
			pid, name, p.describe(p.files))
	case 1:
		return p.open(matches[0])
	default:
		return nil, fmt.Errorf("in process %d, %q could be %s; give the path of one", pid, name, p.describe(matches))
	}
}

func readProcess(pid int) (*process, error) {
	ranges, dir, err := Ranges(pid)
	p := &process{pid: pid, dir: dir, files: filesIn(ranges)}
	switch {
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("cannot see the files of process %d: run as its user, or with CAP_SYS_PTRACE: %w", pid, err)
	case err != nil:
		return nil, fmt.Errorf("there is no process %d", pid)
	case len(p.files) == 0:
		return nil, fmt.Errorf("process %d has no program: it has exited, or is a kernel thread", pid)
	}
	p.jail, err = os.Readlink(dir + "/root")
	return p, err
}

// mapsAsData reports whether some mapping is of a file of that name.
func (p *process) mapsAsData(base string) bool {
	maps, _ := os.ReadFile(p.dir + "/maps") // it has just been read
	return strings.Contains(string(maps), "/"+base+"\n")
}

// filesIn returns one mapping for each file.
func filesIn(ranges []Range) []mapping {
	var files []mapping
	for _, r := range ranges {
		path := strings.ReplaceAll(strings.TrimSuffix(r.Path, " (deleted)"), `\012`, "\n")
		known := slices.ContainsFunc(files, func(m mapping) bool { return m.inode == r.Inode && m.path == path })
		if !known && r.Inode != 0 && strings.HasPrefix(path, "/") {
			files = append(files, mapping{span: fmt.Sprintf("%x-%x", r.Start, r.End), inode: r.Inode, path: path})
		}
	}
	return files
}

// inside returns the path of a mapped file as the process would spell it.
func (p *process) inside(m mapping) string {
	if rest, ok := strings.CutPrefix(m.path, p.jail+"/"); ok {
		return "/" + rest
	}
	return m.path
}

// match returns the files that name could mean, by the first reading of it
// that fits any.
func (p *process) match(name string) []mapping {
	for _, fits := range p.readings(name) {
		matches := slices.DeleteFunc(slices.Clone(p.files), func(m mapping) bool { return !fits(m) })
		if len(matches) > 0 {
			return matches
		}
	}
	return nil
}

func (p *process) readings(name string) []func(mapping) bool {
	if strings.Contains(name, "/") {
		return p.pathReadings(name)
	}
	readings := []func(mapping) bool{
		func(m mapping) bool { return filepath.Base(m.path) == name },
		func(m mapping) bool { return isLibrary(filepath.Base(m.path), name) },
	}
	// A command is often a symlink, as python3 is, beside the real file.
	for _, m := range p.files {
		readings = append(readings, p.resolvesTo(filepath.Join(filepath.Dir(p.inside(m)), name)))
	}
	if path, err := exec.LookPath(name); err == nil {
		readings = append(readings, p.pathReadings(path)...)
	}
	return readings
}

// pathReadings tries a path as the process sees it, and then as the caller does.
func (p *process) pathReadings(path string) []func(mapping) bool {
	if abs, err := filepath.Abs(path); err == nil {
		path = abs
	}
	// The file may be gone while the symlinks that led to it are not.
	resolved := path
	if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		resolved = filepath.Join(dir, filepath.Base(path))
	}
	return []func(mapping) bool{
		func(m mapping) bool { return p.inside(m) == path || m.path == path },
		p.resolvesTo(path),
		func(m mapping) bool { return m.path == resolved },
		func(m mapping) bool {
			found, err := p.open(m)
			if err != nil {
				return false
			}
			defer func() { _ = found.File.Close() }()
			return opens(path, found.File)
		},
	}
}

// resolvesTo accepts the file that path leads to in the process's root.
func (p *process) resolvesTo(path string) func(mapping) bool {
	var target string
	if file, err := Open(p.dir+"/root", path); err == nil {
		target, _ = os.Readlink(fmt.Sprintf("/proc/self/fd/%d", file.Fd())) // "" matches nothing
		_ = file.Close()
	}
	return func(m mapping) bool { return m.path == target }
}

func (p *process) open(m mapping) (*Found, error) {
	file, err := p.openMapping(m)
	if err != nil {
		return nil, err
	}
	found := &Found{File: file, Path: m.path, Warning: p.copyUpWarning(file, p.inside(m))}
	if !opens(m.path, file) {
		found.Path = p.dir + "/root" + p.inside(m)
	}
	own, _ := os.Readlink("/proc/self/ns/mnt")
	theirs, _ := os.Readlink(p.dir + "/ns/mnt")
	if own != theirs || p.jail != "/" {
		found.Root = p.dir + "/root"
	}
	return found, nil
}

// openMapping opens the very file that is mapped. map_files needs a
// capability; without it, a path will do that still leads to the same inode.
func (p *process) openMapping(m mapping) (*os.File, error) {
	file, denied := Open("", p.dir+"/map_files/"+m.span)
	if !errors.Is(denied, fs.ErrPermission) {
		return file, denied
	}
	for _, at := range [][2]string{{p.dir + "/root", p.inside(m)}, {"", p.dir + "/exe"}} {
		file, err := Open(at[0], at[1])
		if err != nil {
			continue
		}
		var st syscall.Stat_t
		if syscall.Fstat(int(file.Fd()), &st) == nil && st.Ino == m.inode {
			return file, nil
		}
		_ = file.Close()
	}
	return nil, fmt.Errorf("%s was deleted or replaced since process %d mapped it, and the old file needs CAP_CHECKPOINT_RESTORE: %w",
		m.path, p.pid, denied)
}

// opens reports whether path leads to file.
func opens(path string, file *os.File) bool {
	a, errA := os.Stat(path)
	b, errB := file.Stat()
	return errA == nil && errB == nil && os.SameFile(a, b)
}

func (p *process) describe(files []mapping) string {
	const most = 8
	var names []string
	for _, m := range files[:min(len(files), most)] {
		names = append(names, strconv.Quote(p.inside(m)))
	}
	if len(files) > most {
		names = append(names, fmt.Sprintf("and %d more", len(files)-most))
	}
	return strings.Join(names, ", ")
}
