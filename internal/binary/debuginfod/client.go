// Package debuginfod downloads debug files. It stands apart so that reading a
// binary needs no HTTP.
package debuginfod

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/goprobe/goprobe/internal/binary/debugfile"
)

const (
	// defaultTimeout is the seconds that a server may stay silent.
	defaultTimeout = 90
	// defaultMaxSize bounds a download, in bytes.
	defaultMaxSize = 16 << 30
)

// Fetcher returns a debugfile.Options.Fetch that ctx cancels. progress, if set, is
// a terminal that shows how a download goes.
func Fetcher(ctx context.Context, progress io.Writer) func(url string, w io.Writer) error {
	return func(url string, w io.Writer) error { return get(ctx, url, w, progress) }
}

func get(ctx context.Context, url string, w, progress io.Writer) error {
	patience := time.Duration(setting("DEBUGINFOD_TIMEOUT", defaultTimeout)) * time.Second
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(patience, func() {
		cancel(fmt.Errorf("no data for %v; DEBUGINFOD_TIMEOUT sets the wait", patience))
	})
	defer silence.Stop()

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	request.Close = true // an idle connection would outlive the call
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode == http.StatusNotFound {
		return debugfile.ErrNotFound
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered with status %d", request.URL.Host, response.StatusCode)
	}
	m := &meter{
		out: progress, host: request.URL.Host, total: response.ContentLength,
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
