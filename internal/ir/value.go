package ir

// Kind says how a Value is read and shown.
type Kind string

// Scalars: the low Size bytes of X.
const (
	Signed   Kind = "signed"
	Unsigned Kind = "unsigned"
	Hex      Kind = "hex" // pointers and the x types
	Bool     Kind = "bool"
	Char     Kind = "char"
	Float    Kind = "float" // IEEE 754 bits; Size is 4 or 8
)

// Strings.
const (
	// CString is the bytes at address X up to a NUL, or up to Bound if set.
	CString Kind = "cstring"
	// String is the Len bytes at address X.
	String Kind = "string"
	// Comm is the thread's name.
	Comm Kind = "comm"
)

// Values made of others.
const (
	// Struct is Fields, by name.
	Struct Kind = "struct"
	// List is Fields, by position. With Len, only that many are read, and the
	// list is reported as cut when Len exceeds them; X is then their address.
	List Kind = "list"
	// Choice is the first of Fields whose Match holds the low Size bytes of X,
	// zero-extended. A field with no Match is the default and must come last;
	// with no default, any other number is unreadable.
	Choice Kind = "choice"
)

// Values that read no memory.
const (
	// Label is the constant Text.
	Label Kind = "label"
	// Null is a value that is known to be nothing, such as a nil interface.
	Null Kind = "null"
	// Unavailable has no location at this site; Text gives the cause.
	Unavailable Kind = "unavailable"
	// Latency is the nanoseconds since the call's entry.
	Latency Kind = "latency"
	// Delta is the change in the perf counter Text since the call's entry.
	Delta Kind = "delta"
)

// OptimizedOut is the Text of a value that the compiler discarded.
const OptimizedOut = "optimized out"

// Value is a typed fetch tree. The compiler has already resolved registers,
// pieces and bitfields, so each leaf carries a whole expression and can fail
// alone.
type Value struct {
	Kind Kind `json:"kind"`
	// TypeName is the type as the source spells it, where that is known.
	TypeName string `json:"type,omitempty"`
	// Size is 1, 2, 4 or 8 for a scalar or a Choice.
	Size  int    `json:"size,omitempty"`
	X     *Expr  `json:"x,omitempty"`
	Len   *Expr  `json:"len,omitempty"`
	Bound int    `json:"bound,omitempty"`
	Text  string `json:"text,omitempty"`
	// Enum names values of a Signed or Unsigned scalar.
	Enum   []Enumerator `json:"enum,omitempty"`
	Fields []Field      `json:"fields,omitempty"`
	// Cut marks a Struct or List that has more parts than Fields.
	Cut bool `json:"cut,omitempty"`
}

// Field is a member of a Struct, an element of a List or a case of a Choice.
type Field struct {
	// Name is a member's name, or the name that a filter gives to a case.
	Name  string   `json:"name,omitempty"`
	Match []uint64 `json:"match,omitempty"`
	Value Value    `json:"value"`
}

// Enumerator names one value of an enum.
type Enumerator struct {
	Name string `json:"name"`
	// Value is sign-extended for a Signed enum and zero-extended otherwise.
	Value int64 `json:"value"`
}

// IsScalar reports whether the value is the low Size bytes of X.
func (v *Value) IsScalar() bool {
	switch v.Kind {
	case Signed, Unsigned, Hex, Bool, Char, Float:
		return true
	default:
		return false
	}
}

// IsString reports whether the value is text read from the traced thread.
func (v *Value) IsString() bool {
	return v.Kind == CString || v.Kind == String || v.Kind == Comm
}

// Walk calls visit for v and then for each value inside it, in order.
func (v *Value) Walk(visit func(*Value)) {
	visit(v)
	for i := range v.Fields {
		v.Fields[i].Value.Walk(visit)
	}
}

// MapExprs returns a copy of v in which f has replaced every X and Len.
func (v *Value) MapExprs(f func(*Expr) *Expr) Value {
	out := *v
	if v.X != nil {
		out.X = f(v.X)
	}
	if v.Len != nil {
		out.Len = f(v.Len)
	}
	out.Fields = nil
	for _, field := range v.Fields {
		field.Value = field.Value.MapExprs(f)
		out.Fields = append(out.Fields, field)
	}
	return out
}
