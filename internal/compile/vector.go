package compile

import (
	"slices"
	"strings"
	"unicode"

	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/probespec"
)

const unaskedVector = "in a vector register: name it, or add --floats"

// spareVectors leaves vector registers, which are dear to read, out of the values
// that neither the spec nor a flag names. For tracefs, which cannot read them at all,
// one function of a glob is no reason to refuse the others.
func (c *compilation) spareVectors(args [][]ir.Arg) {
	asked := strings.FieldsFunc(c.Run.Text(), func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	for _, site := range args {
		for i := range site {
			arg := &site[i]
			named := arg.Hidden || slices.Contains(asked, arg.Name) ||
				slices.ContainsFunc(c.spec.Args, func(a probespec.Arg) bool { return a.Value.String() == arg.Source })
			if arg.Value.UsesVectors() && (!named && !c.Floats || c.Tracefs && c.glob) {
				arg.Value = arg.Value.WithoutVectors(unaskedVector)
			}
		}
	}
}
