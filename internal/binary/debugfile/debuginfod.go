package debugfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/goprobe/goprobe/elfsym"
)

const (
	// missLifetime is how long an empty cache file stands for "no server has
	// this". It is elfutils' default, whose cache this is too.
	missLifetime = 10 * time.Minute
	// defaultTimeout is the seconds that a server may stay silent.
	defaultTimeout = 90
	// defaultMaxSize bounds a download, in bytes.
	defaultMaxSize = 16 << 30
)

// fromServers returns the debug file for a build id from the debuginfod cache,
// which it fills from DEBUGINFOD_URLS.
func (o Options) fromServers(id string) (*elfsym.File, error) {
	servers := strings.Fields(os.Getenv("DEBUGINFOD_URLS"))
	if len(servers) == 0 || id == "" {
		return nil, ErrNotFound
	}
	dir, err := cacheDir()
	if err != nil {
		return nil, fmt.Errorf("debuginfod needs a cache folder; set DEBUGINFOD_CACHE_PATH: %w", err)
	}
	cached := filepath.Join(dir, id, "debuginfo")
	if f, err := openDebug(place{path: cached}, hasBuildID(id)); err == nil {
		return f, nil
	}
	if o.Offline || isRecentMiss(cached) {
		return nil, ErrNotFound
	}
	if err := os.MkdirAll(filepath.Dir(cached), 0o700); err != nil {
		return nil, fmt.Errorf("debuginfod cache: %w", err)
	}
	var failure error
	for _, server := range servers {
		f, err := o.download(server, id, cached)
		if err == nil {
			return f, nil
		}
		if !errors.Is(err, ErrNotFound) {
			failure = fmt.Errorf("debuginfod: %w", err)
		}
	}
	if failure != nil {
		return nil, failure
	}
	_ = os.WriteFile(cached, nil, 0o600) // at worst the servers are asked again
	return nil, ErrNotFound
}

func cacheDir() (string, error) {
	if dir := os.Getenv("DEBUGINFOD_CACHE_PATH"); dir != "" {
		return dir, nil
	}
	dir, err := os.UserCacheDir()
	return filepath.Join(dir, "debuginfod_client"), err
}

func isRecentMiss(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Size() == 0 && time.Since(info.ModTime()) < missLifetime
}

// download puts one server's file in the cache, if it is whole and of this build.
func (o Options) download(server, id, cached string) (*elfsym.File, error) {
	tmp, err := os.CreateTemp(filepath.Dir(cached), "debuginfo.*")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.Remove(tmp.Name()) }()
	url := strings.TrimSuffix(server, "/") + "/buildid/" + id + "/debuginfo"
	if err := errors.Join(o.get(url, tmp), tmp.Close()); err != nil {
		return nil, err
	}
	f, err := openDebug(place{path: tmp.Name()}, hasBuildID(id))
	if err != nil {
		return nil, fmt.Errorf("the server's file is not the debug file of build %s", id)
	}
	if err := os.Rename(tmp.Name(), cached); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func (o Options) get(url string, w io.Writer) error {
	patience := time.Duration(setting("DEBUGINFOD_TIMEOUT", defaultTimeout)) * time.Second
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	silence := time.AfterFunc(patience, func() {
		cancel(fmt.Errorf("no data for %v; DEBUGINFOD_TIMEOUT sets the wait", patience))
	})
	defer silence.Stop()

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode == http.StatusNotFound {
		return ErrNotFound
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered with status %d", request.URL.Host, response.StatusCode)
	}
	m := &meter{
		out: o.Progress, host: request.URL.Host, total: response.ContentLength,
		limit: setting("DEBUGINFOD_MAXSIZE", defaultMaxSize),
		alive: func() { silence.Reset(patience) },
	}
	defer m.finish()
	_, err = io.Copy(io.MultiWriter(m, w), response.Body)
	return err
}

// setting returns a positive number from the environment.
func setting(name string, fallback int64) int64 {
	if n, err := strconv.ParseInt(os.Getenv(name), 10, 64); err == nil && n > 0 {
		return n
	}
	return fallback
}

// meter counts the bytes of a download, bounds them, and shows the progress.
type meter struct {
	out                io.Writer
	host               string
	done, total, limit int64
	alive              func()
	shown              time.Time
}

func (m *meter) Write(p []byte) (int, error) {
	m.alive()
	m.done += int64(len(p))
	if max(m.done, m.total) > m.limit {
		return 0, fmt.Errorf("the debug file is over %d bytes; DEBUGINFOD_MAXSIZE raises the limit", m.limit)
	}
	if m.out != nil && time.Since(m.shown) > 100*time.Millisecond {
		m.show("")
	}
	return len(p), nil
}

func (m *meter) show(end string) {
	m.shown = time.Now()
	amount := fmt.Sprintf("%.1f", float64(m.done)/1e6)
	if m.total > 0 {
		amount += fmt.Sprintf(" of %.1f", float64(m.total)/1e6)
	}
	_, _ = fmt.Fprintf(m.out, "\rgoprobe: downloading debug info from %s: %s MB%s", m.host, amount, end)
}

func (m *meter) finish() {
	if !m.shown.IsZero() {
		m.show("\n")
	}
}
