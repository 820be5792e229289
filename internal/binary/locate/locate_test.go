package locate

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/goprobe/goprobe/internal/testenv"
)

func TestIsLibrary(t *testing.T) {
	for _, c := range []struct {
		base, short string
		want        bool
	}{
		{"libc.so.6", "libc", true},
		{"libc.so.6", "libc.so", true},
		{"libc.so.6", "libc.so.6", true},
		{"libc-2.31.so", "libc", true},
		{"libstdc++.so.6.0.30", "libstdc++.so.6", true},
		{"libssl.so.30", "libssl.so.3", false},
		{"libcap.so.2", "libc", false},
		{"libc-client.so.2007e", "libc", false},
		{"libc.a", "libc", false},
		{"libc.socket", "libc", false},
	} {
		if got := isLibrary(c.base, c.short); got != c.want {
			t.Errorf("isLibrary(%q, %q) = %v", c.base, c.short, got)
		}
	}
}

func find(t *testing.T, name string, pid int) *Found {
	t.Helper()
	found, err := Find(name, pid)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = found.File.Close() })
	return found
}

func wantError(t *testing.T, name string, pid int, want string) {
	t.Helper()
	if _, err := Find(name, pid); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("Find(%q, %d): %v, want %q", name, pid, err, want)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestFindOnDisk(t *testing.T) {
	dir := testenv.Dir(t, map[string]string{"lib.c": "int f(void) { return 1; }", "libdemo.so": "INPUT(libdemo.so.1)"})
	testenv.Run(t, dir, "gcc", "-shared", "-o", "libdemo.so.1.0", "lib.c")
	must(t, os.Symlink("libdemo.so.1.0", filepath.Join(dir, "libdemo.so.1")))
	must(t, os.Symlink("libdemo.so.1.0", filepath.Join(dir, "tool")))
	must(t, syscall.Mkfifo(filepath.Join(dir, "fifo"), 0o600))
	t.Setenv("LD_LIBRARY_PATH", dir)
	t.Setenv("PATH", dir)

	for _, name := range []string{"libdemo", "libdemo.so.1", "tool", dir + "/tool"} {
		if got, want := find(t, name, 0).Path, dir+"/libdemo.so.1.0"; got != want {
			t.Errorf("%s is %s, want %s", name, got, want)
		}
	}
	if got := find(t, "libc", 0).Path; !strings.HasPrefix(filepath.Base(got), "libc.so") {
		t.Errorf("libc is %s", got)
	}
	wantError(t, "libnosuch", 0, "give its path")
	wantError(t, dir, 0, "is a directory")
	wantError(t, dir+"/fifo", 0, "not a regular file")

	must(t, os.Link(dir+"/libdemo.so.1.0", dir+"/libdemo.so.2"))
	wantError(t, "libdemo", 0, "libdemo.so.1.0 or "+dir+"/libdemo.so.2")
}

func TestOpenStaysInRoot(t *testing.T) {
	root := testenv.Dir(t, map[string]string{"inner": "inside"})
	must(t, os.Symlink("/inner", root+"/absolute"))
	must(t, os.Symlink("../../../inner", root+"/relative"))
	for _, path := range []string{"/absolute", "/relative", "/../inner"} {
		file, err := Open(root, path)
		must(t, err)
		data, err := io.ReadAll(file)
		must(t, err)
		must(t, file.Close())
		if string(data) != "inside" {
			t.Errorf("%s holds %q", path, data)
		}
	}
}

func TestFindAfterMainThreadExits(t *testing.T) {
	app := testenv.Build(t, "gcc -pthread", "app.c", `#include <pthread.h>
#include <stdio.h>
static void *rest(void *main) { pthread_join((pthread_t)main, 0); puts("alone"); fflush(stdout); getchar(); return 0; }
int main(void) { pthread_t t; pthread_create(&t, 0, rest, (void *)pthread_self()); pthread_exit(0); }`)
	p := testenv.Start(t, exec.Command(app), app)
	testenv.Await(t, p, p.Stdout, "alone", 1)
	testenv.Await(t, p, fmt.Sprintf("/proc/%d/status", p.PID), "zombie", 1)
	if found := find(t, app, p.PID); found.Path != app || found.Root != "" {
		t.Errorf("found %+v", found)
	}
}

func TestFindInProcess(t *testing.T) {
	app := testenv.Build(t, "gcc", "app.c", `#include <stdio.h>
int main(void) { puts("ready"); fflush(stdout); return getchar() != EOF; }`)
	original, err := os.Stat(app)
	must(t, err)
	alias := filepath.Join(filepath.Dir(app), "alias")
	must(t, os.Symlink(app, alias))
	p := testenv.Start(t, exec.Command(app), app)
	testenv.Await(t, p, p.Stdout, "ready", 1)
	isOriginal := func(found *Found) bool {
		info, err := found.File.Stat()
		return err == nil && os.SameFile(info, original)
	}

	for _, name := range []string{app, alias, "alias", filepath.Base(app)} {
		if found := find(t, name, p.PID); !isOriginal(found) || found.Path != app || found.Root != "" {
			t.Errorf("%s is %+v", name, found)
		}
	}
	if got := find(t, "libc", p.PID).Path; !strings.Contains(got, "libc.so") {
		t.Errorf("libc is %s", got)
	}
	wantError(t, "libz", p.PID, "has not mapped")

	must(t, os.Remove(app))
	must(t, os.WriteFile(app, []byte("replaced"), 0o600))
	found := find(t, app, p.PID)
	if !isOriginal(found) || !isOriginal(find(t, found.Path, 0)) {
		t.Errorf("%s is not the file that the process runs", found.Path)
	}
	p.Wait(t)
	wantError(t, app, p.PID, "no process")
}
