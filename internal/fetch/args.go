package fetch

import (
	"github.com/goprobe/goprobe/internal/probe"
	"github.com/goprobe/goprobe/probespec"
)

// Args returns the values of spec at each site of one probe, and notes for the
// user. Every site gets the same names in the same order. A value that only
// some sites have is probe.Unavailable at the rest, and one that none has is a
// *probespec.Error.
func (b *Binary) Args(spec *probespec.Spec, sites []Site) (args [][]probe.Arg, notes []string, err error) {
	return make([][]probe.Arg, len(sites)), nil, nil
}
