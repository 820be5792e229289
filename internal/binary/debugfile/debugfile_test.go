package debugfile_test

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/binary/debugfile"
	"github.com/goprobe/goprobe/internal/binary/debuginfod"
	"github.com/goprobe/goprobe/internal/testenv"
)

// fixture is a stripped program, app, whose debug file is kept/mine.debug. Another
// build's is kept/other.debug.
type fixture struct {
	*testing.T
	dir string
	app *elfsym.File
}

func build(t *testing.T, linkFlags string) fixture {
	t.Helper()
	t.Setenv("DEBUGINFOD_URLS", "")
	f := fixture{T: t, dir: testenv.Dir(t, map[string]string{"app.c": "static int NAME = 1; int main(void) { return NAME; }"})}
	f.sh(`mkdir kept
		for n in other mine; do gcc -g -DNAME=$n ` + linkFlags + ` -o app app.c; objcopy --only-keep-debug app kept/$n.debug; done
		objcopy --strip-all --add-gnu-debuglink=kept/mine.debug app`)
	f.app = f.open("app")
	return f
}

func (f fixture) sh(script string) { testenv.Run(f.T, f.dir, "bash", "-euc", script) }

func (f fixture) open(name string) *elfsym.File {
	file, err := elfsym.Open(filepath.Join(f.dir, name))
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { _ = file.Close() })
	return file
}

func (f fixture) find(o debugfile.Options) error {
	debug, err := debugfile.Find(f.app, f.dir+"/app", o)
	if err != nil {
		return err
	}
	if len(debug.Lookup("mine")) == 0 {
		f.Error("found a file of another build")
	}
	return debug.Close()
}

func TestPlaces(t *testing.T) {
	f := build(t, "-Wl,--build-id")
	id := f.app.BuildID()
	byID := "/.build-id/" + id[:2] + "/" + id[2:] + ".debug"
	o := debugfile.Options{Dirs: []string{f.dir + "/dir"}, Root: f.dir + "/root"}
	if err := f.find(o); !errors.Is(err, debugfile.ErrNotFound) {
		t.Errorf("with no debug file: %v", err)
	}
	for _, path := range []string{
		"mine.debug", ".debug/mine.debug", "app.debug",
		"dir/mine.debug", "dir" + f.dir + "/mine.debug", "dir" + byID,
		"root/usr/lib/debug" + byID, "root" + f.dir + "/mine.debug", "root/usr/lib/debug" + f.dir + "/mine.debug",
	} {
		f.sh("install -D kept/other.debug " + path)
		if _, ok := errors.AsType[*debugfile.MismatchError](f.find(o)); !ok {
			t.Errorf("another build's file at %s was not refused", path)
		}
		f.sh("cp kept/mine.debug " + path)
		if err := f.find(o); err != nil {
			t.Errorf("%s: %v", path, err)
		}
		f.sh("rm " + path)
	}
	f.sh("cp kept/other.debug dir/mine.debug; cp kept/mine.debug .")
	if err := f.find(o); err != nil {
		t.Errorf("a stale file hid the right one: %v", err)
	}
}

func TestChecksumWithoutBuildID(t *testing.T) {
	f := build(t, "-Wl,--build-id=none")
	if err := f.find(debugfile.Options{Dirs: []string{f.dir + "/kept"}}); err != nil {
		t.Error(err)
	}
	f.sh("cp kept/other.debug mine.debug")
	if err := f.find(debugfile.Options{}); err == nil || !strings.Contains(err.Error(), "checksum") {
		t.Errorf("another build's file: %v", err)
	}
}

func TestMini(t *testing.T) {
	f := build(t, "")
	if _, err := debugfile.Mini(f.app); !errors.Is(err, debugfile.ErrNotFound) {
		t.Errorf("with no section: %v", err)
	}
	f.sh(`objcopy --strip-debug kept/mine.debug mini; xz mini; head -c 100 mini.xz > cut.xz
		objcopy --add-section .gnu_debugdata=mini.xz app whole; objcopy --add-section .gnu_debugdata=cut.xz app cut`)
	if mini, err := debugfile.Mini(f.open("whole")); err != nil || len(mini.Lookup("mine")) != 1 {
		t.Errorf("the symbol is missing: %v", err)
	}
	if _, err := debugfile.Mini(f.open("cut")); err == nil {
		t.Error("a cut section was accepted")
	}
}

// serve starts a debuginfod server that answers for the fixture with a file.
func (f fixture) serve(name string) (url string, requests *atomic.Int32) {
	requests = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if r.URL.Path != "/buildid/"+f.app.BuildID()+"/debuginfo" {
			http.NotFound(w, r)
			return
		}
		http.ServeFile(w, r, filepath.Join(f.dir, "kept", name))
	}))
	f.Cleanup(server.Close)
	return server.URL, requests
}

func TestDebuginfod(t *testing.T) {
	f := build(t, "-Wl,--build-id")
	empty, misses := f.serve("absent")
	wrong, _ := f.serve("other.debug")
	right, downloads := f.serve("mine.debug")
	use := func(urls ...string) string {
		cache := t.TempDir()
		t.Setenv("DEBUGINFOD_CACHE_PATH", cache)
		t.Setenv("DEBUGINFOD_URLS", strings.Join(urls, " "))
		return filepath.Join(cache, f.app.BuildID())
	}

	online := debugfile.Options{Fetch: debuginfod.Fetcher(t.Context(), nil)}
	cache := use(empty, wrong, right+"/")
	if err := f.find(debugfile.Options{}); !errors.Is(err, debugfile.ErrNotFound) || misses.Load() != 0 {
		t.Errorf("offline: %v, after %d requests", err, misses.Load())
	}
	var progress bytes.Buffer
	if err := errors.Join(f.find(debugfile.Options{Fetch: debuginfod.Fetcher(t.Context(), &progress)}), f.find(debugfile.Options{}), f.find(online)); err != nil {
		t.Fatal(err)
	}
	if downloads.Load() != 1 || !strings.HasSuffix(progress.String(), " MB\n") {
		t.Errorf("%d downloads, with the progress %q", downloads.Load(), &progress)
	}
	f.sh("cmp kept/mine.debug " + cache + "/debuginfo")

	use(empty)
	misses.Store(0)
	for range 2 {
		if err := f.find(online); !errors.Is(err, debugfile.ErrNotFound) || misses.Load() != 1 {
			t.Errorf("a miss: %v, after %d requests", err, misses.Load())
		}
	}

	cache = use(wrong)
	if err := f.find(online); err == nil || !strings.Contains(err.Error(), "not the debug file of build") {
		t.Errorf("another build's file: %v", err)
	}
	if left, _ := os.ReadDir(cache); len(left) > 0 {
		t.Errorf("the cache kept %v", left)
	}

	use(right)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if err := f.find(debugfile.Options{Fetch: debuginfod.Fetcher(cancelled, nil)}); !errors.Is(err, context.Canceled) || downloads.Load() != 1 {
		t.Errorf("cancelled: %v, after %d downloads", err, downloads.Load())
	}
	t.Setenv("DEBUGINFOD_MAXSIZE", "100")
	if err := f.find(online); err == nil || !strings.Contains(err.Error(), "DEBUGINFOD_MAXSIZE") {
		t.Errorf("a file past the limit: %v", err)
	}
}
