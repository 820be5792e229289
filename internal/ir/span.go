package ir

// SpanEnd is a site's part in a span: the time from one point to another.
//
// The sites of both ends have the same arguments. Those that are Carried are
// read where the span opens, and have one shape at every site.
type SpanEnd string

const (
	// Opens gives no hit. Its values wait, as a call's entry does.
	Opens SpanEnd = "opens"
	// Closes gives the hit, in which a Latency or Delta runs from the opening.
	Closes SpanEnd = "closes"
)

// SpanKey names the hidden argument, an integer or a string, by which the ends
// of a span find each other in a process. Without it they go by thread.
const SpanKey = "$key"

// NotClosed is the cause of a value that is read at a span's end, where there is none.
const NotClosed = "did not finish"

// IsDerived reports whether a value is computed from other arguments, once they
// are in the record. That is how it can use both ends of a span.
func (v *Value) IsDerived() (found bool) {
	v.X.Walk(func(x *Expr) bool {
		found = found || len(x.Path) > 0
		return !found
	})
	return found
}
