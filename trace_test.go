package goprobe_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/goprobe/goprobe"
	"github.com/goprobe/goprobe/internal/testenv"
	"github.com/goprobe/goprobe/probespec"
)

const step = "step seq=$arg1:s64"

// actor is a running testdata/fixture/actor.c.
type actor struct {
	*testenv.Process
	t    *testing.T
	path string
	done int
}

func startActor(t *testing.T) *actor {
	source, err := os.ReadFile(filepath.Join(testenv.Root(t), "testdata", "fixture", "actor.c"))
	check(t, err)
	path := testenv.Build(t, "gcc -O2 -pthread", "actor.c", string(source))
	a := &actor{Process: testenv.Start(t, exec.Command(path), path), t: t, path: path}
	a.do("call=0")
	return a
}

// do returns once the actor has obeyed a word.
func (a *actor) do(word string) {
	fmt.Fprintln(a.Stdin, word)
	a.done += 1 + strings.Count(word, "fork=")
	testenv.Await(a.t, a.Process, a.Stdout, "^done ", a.done)
}

func (a *actor) trace(ctx context.Context, o goprobe.TraceOptions) *goprobe.Stream {
	o.PID = a.PID
	s, err := goprobe.Trace(ctx, a.path, []string{step}, o)
	check(a.t, err)
	a.t.Cleanup(func() { s.Close() })
	return s
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func seq(t *testing.T, hit *goprobe.Hit) int {
	var line struct{ Args struct{ Seq int } }
	text, err := json.Marshal(hit)
	check(t, errors.Join(err, json.Unmarshal(text, &line)))
	return line.Args.Seq
}

// read returns clones of up to limit hits, or of all for 0.
func read(t *testing.T, s *goprobe.Stream, limit int) (hits []*goprobe.Hit) {
	for hit, err := range s.Hits() {
		check(t, err)
		if hits = append(hits, hit.Clone()); len(hits) == limit {
			break
		}
	}
	return hits
}

func wantSeqs(t *testing.T, hits []*goprobe.Hit, want ...int) {
	t.Helper()
	var got []int
	for _, hit := range hits {
		got = append(got, seq(t, hit))
	}
	if !slices.Equal(got, want) {
		t.Errorf("the hits are %v, want %v", got, want)
	}
}

func TestKernelTraceEndsWithItsProcess(t *testing.T) {
	a := startActor(t)
	var notes []string
	s := a.trace(t.Context(), goprobe.TraceOptions{Where: "seq != 1", Options: goprobe.Options{Note: func(note string) { notes = append(notes, note) }}})
	testenv.Run(t, ".", a.path, "call=9") // out of scope
	a.do("call=4")
	a.do("fork=call=2")
	a.Wait(t)
	hits := read(t, s, 0)
	wantSeqs(t, hits, 0, 2, 3)
	if hit := hits[0]; hit.PID() != a.PID || hit.TID() != a.PID || hit.Event() != "probe_actor:step" || s.Lost() != 0 {
		t.Errorf("%s in %d/%d, with %d lost", hit.Event(), hit.PID(), hit.TID(), s.Lost())
	}
	if len(notes) != 1 || !strings.Contains(notes[0], "forked") {
		t.Errorf("the notes are %q", notes)
	}
	check(t, s.Close())
}

func TestTraceFollowsAndResumes(t *testing.T) {
	a := startActor(t)
	ctx, cancel := context.WithCancel(t.Context())
	s := a.trace(ctx, goprobe.TraceOptions{Follow: true})
	a.do("call=3")
	wantSeqs(t, read(t, s, 2), 0, 1)
	a.do("fork=call=2")
	cancel()
	wantSeqs(t, read(t, s, 0), 2, 3, 4)
	wantSeqs(t, read(t, s, 0))
}

func TestTraceCountsLostHits(t *testing.T) {
	const calls = 5000
	a := startActor(t)
	s := a.trace(t.Context(), goprobe.TraceOptions{Buffer: 4096})
	a.do(fmt.Sprint("call=", calls))
	a.Wait(t)
	if hits := len(read(t, s, 0)); hits == 0 || s.Lost() == 0 || uint64(hits)+s.Lost() != calls {
		t.Errorf("%d hits and %d lost, of %d calls", hits, s.Lost(), calls)
	}
}

func TestTraceKeepsABudget(t *testing.T) {
	a := startActor(t)
	s := a.trace(t.Context(), goprobe.TraceOptions{Budget: 5})
	fmt.Fprintln(a.Stdin, "call=1000000000000")
	last, lost := -1, uint64(0)
	for hit, err := range s.Hits() {
		check(t, err)
		now := int(hit.Value("seq").Int())
		if missed := now - last - 1 - int(s.Lost()-lost); (missed > 0) != (hit.Paused() > 0) {
			t.Errorf("%d calls were missed, in a pause of %v", missed, hit.Paused())
		}
		if last, lost = now, s.Lost(); hit.Paused() > 0 {
			return
		}
	}
	t.Error("there was no pause")
}

func TestHitIsWhatTheCommandPrints(t *testing.T) {
	a := startActor(t)
	s := a.trace(t.Context(), goprobe.TraceOptions{})
	command := testenv.Start(t, exec.Command(testenv.Goprobe(t), "trace", "--json", "-p", fmt.Sprint(a.PID), a.path, step), a.path+".trace")
	testenv.Await(t, command, command.Stderr, "tracing", 1)
	a.do("call=1")
	a.Wait(t)
	command.Wait(t)
	want, err := os.ReadFile(command.Stdout)
	check(t, err)
	hit := read(t, s, 0)[0]
	got, err := json.Marshal(hit)
	check(t, err)
	// Each tracer stamps the hit for itself.
	stamps := regexp.MustCompile(`"time":"[^"]+","ns":\d+,|"cpu":\d+,|\n`)
	if stamps.ReplaceAllString(string(got), "") != stamps.ReplaceAllString(string(want), "") ||
		!strings.Contains(string(got), hit.Time().UTC().Format("2006-01-02T15:04:05.000000000Z")) {
		t.Errorf("the hit at %v is\n%s\nand the command printed\n%s", hit.Time(), got, want)
	}
}

func TestStreamLeavesNothing(t *testing.T) {
	a := startActor(t)
	ways := map[string]func(*goprobe.Stream){
		"unread":      func(*goprobe.Stream) {},
		"after break": func(s *goprobe.Stream) { read(t, s, 1) },
		"in the loop": func(s *goprobe.Stream) {
			n := 0
			for range s.Hits() {
				n++
				s.Close()
			}
			if n != 3 {
				t.Errorf("%d of 3 hits came out", n)
			}
		},
		"beside the loop": func(s *goprobe.Stream) {
			for range s.Hits() {
				go s.Close()
			}
		},
		"after a panic": func(s *goprobe.Stream) {
			defer func() { _ = recover() }()
			for range s.Hits() {
				panic("in the loop")
			}
		},
		"after a refusal": func(*goprobe.Stream) {
			for _, o := range []goprobe.TraceOptions{{Where: "nothing > 1"}, {Cgroup: a.path}, {MaxString: -1}, {PID: os.Getpid()}, {Follow: true}} {
				if _, err := goprobe.Trace(t.Context(), a.path, []string{step}, o); err == nil {
					t.Errorf("%+v was accepted", o)
				}
			}
		},
	}
	held := func() [2]int {
		descriptors, err := os.ReadDir("/proc/self/fd")
		check(t, err)
		return [2]int{len(descriptors), runtime.NumGoroutine()}
	}
	before := held()
	for name, use := range ways {
		s := a.trace(t.Context(), goprobe.TraceOptions{})
		objects := testenv.BPFObjects(t, os.Getpid())
		a.do("call=3")
		use(s)
		check(t, errors.Join(s.Close(), s.Close()))
		testenv.AwaitReleased(t, objects)
		// The clean-up keeps s alive, so no finalizer can hide a leak.
		testenv.Eventually(t, "the descriptors and goroutines of a stream closed "+name, func() bool {
			now := held()
			return now[0] <= before[0] && now[1] <= before[1]
		})
	}
}

func TestTraceFaultsAreSpecErrors(t *testing.T) {
	a := startActor(t)
	for spec, where := range map[string]string{"stpe": "", "step (": "", step: "seq >", "step n=$arg1": "seq > 1"} {
		_, err := goprobe.Trace(t.Context(), a.path, []string{spec}, goprobe.TraceOptions{Where: where})
		if _, ok := errors.AsType[*probespec.Error](err); !ok {
			t.Errorf("%q where %q gave %v", spec, where, err)
		}
	}
}

func TestDownloadsCanBeForbiddenAndCancelled(t *testing.T) {
	app := testenv.Build(t, "gcc -Wl,--build-id", "app.c", "int main(int argc, char **argv) { return 0; }")
	ctx, cancel := context.WithCancel(t.Context())
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		cancel()
		<-r.Context().Done()
	}))
	defer server.Close()
	t.Setenv("DEBUGINFOD_URLS", server.URL)
	t.Setenv("DEBUGINFOD_CACHE_PATH", t.TempDir())

	if _, err := goprobe.CompileContext(ctx, app, "main argc", goprobe.Options{Offline: true}); err == nil || requests.Load() != 0 {
		t.Errorf("offline, there were %d requests, and %v", requests.Load(), err)
	}
	if _, err := goprobe.CompileContext(ctx, app, "main argc", goprobe.Options{}); !errors.Is(err, context.Canceled) || requests.Load() != 1 {
		t.Errorf("cancelled, there were %d requests, and %v", requests.Load(), err)
	}
}
