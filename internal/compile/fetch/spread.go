package fetch

import (
	"reflect"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/lang"
	"github.com/goprobe/goprobe/internal/lang/golang"
	"github.com/goprobe/goprobe/probespec"
)

// spreads returns the $argN or $retvalN at which a cast's string, slice or interface
// starts, if the cast is of that sort. Go passes those in a row of words.
func (f *frame) spreads(v *probespec.Cast, t *debuginfo.Type) (*probespec.Builtin, bool) {
	first, ok := v.X.(*probespec.Builtin)
	kind := reflect.Kind(t.Underlying().GoKind)
	return first, ok && f.Language == debuginfo.Go && (kind == reflect.String || kind == reflect.Slice || golang.IsInterface(t)) &&
		(first.Name == probespec.BuiltinArg || first.Name == probespec.BuiltinRetval && f.Scope() == nil)
}

// gather returns the value of type t that is in the words from first on.
func (f *frame) gather(first *probespec.Builtin, t *debuginfo.Type) (lang.Object, error) {
	start, words := max(first.N, 1), int(t.Size()/f.WordSize())
	if registers := len(f.Convention().Args); start <= registers && start+words-1 > registers {
		return lang.Object{}, f.errorf(first.Span, "a %s takes %d registers, and from %s on there are fewer, so Go passes it on the stack", t, words, first)
	}
	whole := lang.Object{Place: lang.Place{Location: debuginfo.Location{Kind: debuginfo.Pieces}}, Type: t}
	for i := range words {
		word, err := f.eval(&probespec.Builtin{Span: first.Span, Name: first.Name, N: start + i, Numbered: true}, true)
		if err != nil {
			return word, err
		}
		whole.Pieces, whole.AtEntry = append(whole.Pieces, debuginfo.Piece{Bits: 8 * f.WordSize(), Location: word.Location}), word.AtEntry
	}
	return whole, nil
}
