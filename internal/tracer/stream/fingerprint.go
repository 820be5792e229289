package stream

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"slices"

	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/tracer/stream/version1"
)

// wish is a request and its scope, in a form that is equal for those that would
// make the same stream. Its JSON is hashed.
type wish struct {
	Options
	PID         int
	CgroupInode uint64
}

func (r *Request) wish(pid int) (_ *wish, err error) {
	w := &wish{Options: r.Options, PID: pid}
	w.Cgroup, w.Backlog = "", r.config.Backlog
	if r.Launched {
		w.PID = os.Getpid() // no two commands are one process
	}
	if r.Cgroup != "" {
		w.CgroupInode, err = inode(r.Cgroup)
	}
	return w, err
}

// fingerprint has a prefix, which those of version 1 lack.
func (w *wish) fingerprint() (string, error) {
	text, err := json.Marshal(w)
	return fmt.Sprintf("2:%x", sha256.Sum256(text)), err
}

// matches reports whether a stream was made for the same wish.
func (w *wish) matches(m *manifest) bool {
	fingerprint, err := w.fingerprint()
	return err == nil && fingerprint == m.Fingerprint || w.matchesVersion1(m)
}

// matchesVersion1 goes by what the stream's probes are for, since this build
// may compile them otherwise. The rest it hashes as their creator did.
func (w *wish) matchesVersion1(m *manifest) bool {
	var stored struct{ Probes []json.RawMessage }
	if json.Unmarshal(m.text, &stored) != nil || !slices.EqualFunc(w.Sources, m.Probes, Source.means) {
		return false
	}
	r := version1.Request{
		MaxString: w.MaxString, Stack: w.Stack, Process: w.Process, Follow: w.Follow, Launched: w.Launched,
		Shared: true, Backlog: w.Backlog, PID: w.PID, CgroupInode: w.CgroupInode,
	}
	for i, source := range w.Sources {
		r.Sources = append(r.Sources, version1.Source{Probe: stored.Probes[i], EventID: source.EventID})
	}
	for _, counter := range w.Counters {
		r.Counters = append(r.Counters, version1.Counter{Name: counter.Name})
	}
	return r.Fingerprint(w.Where) == m.Fingerprint
}

// means reports whether p is of the same spec and file. The number of sites
// shows --no-inlines, but for returns it depends on how they are probed.
// That release had no deep values.
func (s Source) means(p ir.Probe) bool {
	q, deep := &s.Probe, false
	for _, site := range q.Sites {
		for i := range site.Args {
			site.Args[i].Value.Walk(func(v *ir.Value) { deep = deep || v.Type != nil || v.Loop != nil })
		}
	}
	return !deep && q.Name() == p.Name() && q.Spec == p.Spec && q.Binary == p.Binary && (p.Return || len(q.Sites) == len(p.Sites))
}
