package ir

// Test is the operation of a Cond node.
type Test string

// Logic on Cond.A and Cond.B.
const (
	And Test = "&&"
	Or  Test = "||"
	Not Test = "!"
)

// Comparisons of Cond.Left with Cond.Right. Each is false if a side is
// unreadable. Integers compare by mathematical value, whatever their signs.
const (
	Equal        Test = "=="
	NotEqual     Test = "!="
	Less         Test = "<"
	LessEqual    Test = "<="
	Greater      Test = ">"
	GreaterEqual Test = ">="
	HasPrefix    Test = "~"
)

// Cond is a filter, checked against the arguments of one site.
//
// Left always names a value. A string is compared with Right.Text by Equal,
// NotEqual or HasPrefix; a Float with Right.Float or a Float of its own size;
// any other scalar, Latency, Delta or Choice (its X) with Right.Int or another
// such value.
type Cond struct {
	Test        Test
	A, B        *Cond
	Left, Right Operand
}

// Operand is one side of a comparison: a value of the site, or a literal.
type Operand struct {
	// Path is an index into Site.Args, then one into Fields for each level.
	// It is nil for a literal.
	Path []int
	// Mask, if set, is ANDed with an integer value, which is then unsigned.
	Mask *uint64

	// Int is the literal in two's complement, and Negative is its sign.
	Int      uint64
	Negative bool
	Float    float64
	Text     string
}

// Resolve returns the value that a path names.
func Resolve(args []Arg, path []int) *Value {
	v := &args[path[0]].Value
	for _, i := range path[1:] {
		v = &v.Fields[i].Value
	}
	return v
}
