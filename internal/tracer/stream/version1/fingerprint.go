// Package version1 computes the fingerprint that the first release gave a shared
// stream, so that repeating its creator's command still finds it.
//
// That fingerprint is a hash of the release's own structures, and is the only
// record of a stream's filter, cgroup and sizes. The types here are a stored
// format, and must not follow the compiler's.
package version1

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/goprobe/goprobe/probespec"
)

// Request is what was hashed, in order. Fingerprint fills Filters.
type Request struct {
	Sources                          []Source
	Filters                          [][]*cond
	MaxString                        int
	Counters                         []Counter
	Stack, Process, Follow, Launched bool
	Cgroup                           string // always empty
	Summary, Timed                   bool
	By                               []string
	Shared                           bool
	Backlog, PID                     int
	CgroupInode                      uint64
}

// Source is a probe, exactly as the manifest has it.
type Source struct {
	Probe   json.RawMessage
	EventID uint64
}

// Counter is a perf counter, as it was named.
type Counter struct{ Name string }

// Fingerprint returns that of the request with a filter, which may be nil. It
// is empty if the release would have refused the filter.
func (r Request) Fingerprint(where *probespec.Filter) string {
	if where != nil && !r.bind(where) {
		return ""
	}
	text, err := json.Marshal(r)
	if err != nil {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256(text))
}

// bind sets Filters. Each comparison must fit one site at least.
func (r *Request) bind(where *probespec.Filter) bool {
	fits := map[*probespec.Cond]bool{}
	for _, source := range r.Sources {
		var probe struct{ Sites []site }
		if json.Unmarshal(source.Probe, &probe) != nil {
			return false
		}
		var conds []*cond
		for _, s := range probe.Sites {
			conds = append(conds, s.bind(where.Cond, fits))
		}
		r.Filters = append(r.Filters, conds)
	}
	for _, fit := range fits {
		if !fit {
			return false
		}
	}
	return true
}
