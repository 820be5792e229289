package main

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// A guest has no compiler. Its tools send their command line and the test's files
// over a serial port; the host runs the real tool on copies at the same paths,
// and sends back what changed.

var (
	gnuTools = []string{"gcc", "g++", "as", "ld", "ar", "nm", "objcopy", "objdump", "readelf", "strip", "addr2line"}
	tools    = append([]string{"clang", "clang++", "go", "rustc", "dwz"}, gnuTools...)
)

const (
	toolPort = "/dev/tools"
	// mirrorFile names the folder that holds the tests' files, on both sides.
	mirrorFile = "/tests/mirror"
	// toolchainVar picks a release of clang, go or rustc, by its name for scripts/toolchain.sh.
	toolchainVar = "GOPROBE_TOOLCHAIN"
)

type request struct {
	Tool, Dir string
	Args, Env []string
	Stdin     []byte
	Roots     []string // the folders that Files fill
	Files     tree
}

type reply struct {
	Status         int
	Stdout, Stderr []byte
	Files          tree
}

// forward is the guest's side. It returns the tool's exit status.
func forward(tool string, args []string) (int, error) {
	req, err := newRequest(tool, args)
	if err != nil {
		return 0, err
	}
	lock, err := os.Open(mirrorFile)
	if err != nil {
		return 0, err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return 0, err
	}
	port, err := os.OpenFile(toolPort, os.O_RDWR, 0)
	if err != nil {
		return 0, err
	}
	defer port.Close()

	var rep reply
	if err := gob.NewEncoder(port).Encode(req); err != nil {
		return 0, err
	}
	if err := gob.NewDecoder(port).Decode(&rep); err != nil {
		return 0, err
	}
	_, outErr := os.Stdout.Write(rep.Stdout)
	_, errErr := os.Stderr.Write(rep.Stderr)
	return rep.Status, errors.Join(outErr, errErr, rep.Files.write())
}

func newRequest(tool string, args []string) (request, error) {
	req := request{Tool: tool, Args: args}
	mirror, err := os.ReadFile(mirrorFile)
	if err != nil {
		return req, err
	}
	if req.Dir, err = os.Getwd(); err != nil {
		return req, err
	}
	for _, name := range []string{"CGO_ENABLED", "CGO_CFLAGS", "CGO_LDFLAGS", "GOARCH", "GOEXPERIMENT", toolchainVar} {
		if value, ok := os.LookupEnv(name); ok {
			req.Env = append(req.Env, name+"="+value)
		}
	}
	if slices.Contains(args, "-") {
		if req.Stdin, err = io.ReadAll(os.Stdin); err != nil {
			return req, err
		}
	}
	req.Roots = roots(strings.TrimSpace(string(mirror))+"/", req.Dir, args)
	req.Files, err = readTree(req.Roots)
	return req, err
}

// roots lists the folders under mirror that a command is in or names.
func roots(mirror, dir string, args []string) []string {
	paths := []string{dir}
	for _, arg := range args {
		if i := strings.Index(arg, mirror); i >= 0 {
			paths = append(paths, arg[i:])
		} else if strings.HasPrefix(arg, "../") {
			paths = append(paths, filepath.Join(dir, arg))
		}
	}
	var found []string
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			path = filepath.Dir(path)
		}
		if _, err := os.Stat(path); err == nil && strings.HasPrefix(path, mirror) {
			found = append(found, path)
		}
	}
	return found
}

// toolHost is the host's side.
type toolHost struct{ arch, mirror string }

// serve answers requests until the port closes.
func (h toolHost) serve(port io.ReadWriter) {
	for {
		// Each request comes from a new process, and so is a gob stream of its own.
		var req request
		if gob.NewDecoder(port).Decode(&req) != nil {
			return
		}
		rep, err := h.answer(req)
		if err != nil {
			rep = reply{Status: 127, Stderr: fmt.Appendln(nil, "on the host:", err)}
		}
		if gob.NewEncoder(port).Encode(rep) != nil {
			return
		}
	}
}

func (h toolHost) answer(req request) (reply, error) {
	if err := errors.Join(os.RemoveAll(h.mirror), req.Files.write()); err != nil {
		return reply{}, err
	}
	var stdout, stderr bytes.Buffer
	cmd, err := h.command(req)
	if err != nil {
		return reply{}, err
	}
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = req.Dir, bytes.NewReader(req.Stdin), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		return reply{}, err
	}
	files, err := readTree(req.Roots)
	files.subtract(req.Files)
	return reply{cmd.ProcessState.ExitCode(), stdout.Bytes(), stderr.Bytes(), files}, err
}

// command picks the tool that builds for the guest's architecture.
func (h toolHost) command(req request) (*exec.Cmd, error) {
	triple := map[string]string{"amd64": "x86_64-linux-gnu", "arm64": "aarch64-linux-gnu"}[h.arch]
	tool, args := req.Tool, req.Args
	switch {
	case slices.Contains(gnuTools, tool):
		tool = triple + "-" + tool
	case strings.HasPrefix(tool, "clang"):
		args = append([]string{"--target=" + triple}, args...)
	case tool == "rustc":
		args = append([]string{"--target", strings.Replace(triple, "-", "-unknown-", 1), "-Clinker=" + triple + "-gcc"}, args...)
	}
	for _, setting := range req.Env {
		if name, ok := strings.CutPrefix(setting, toolchainVar+"="); ok && tool == req.Tool {
			path, err := exec.Command("scripts/toolchain.sh", name).Output()
			if err != nil {
				return nil, fmt.Errorf("scripts/toolchain.sh %s: %w", name, err)
			}
			tool = strings.TrimSpace(string(path))
		}
	}
	cmd := exec.Command(tool, args...)
	cmd.Env = slices.Concat(os.Environ(), []string{"GOARCH=" + h.arch, "CC=" + triple + "-gcc", "PWD=" + req.Dir}, req.Env)
	return cmd, nil
}
