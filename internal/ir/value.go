package ir

import "slices"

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
	// CString is the characters at address X up to a NUL, or up to Bound if set.
	CString Kind = "cstring"
	// String is the Len characters at address X.
	String Kind = "string"
	// Join is a Free Ref whose Type is the parts of one string, as an error's
	// text is. See Concat.
	Join Kind = "join"
	// Comm is the thread's name.
	Comm Kind = "comm"
)

// Values made of others.
const (
	// Struct is Fields, by name.
	Struct Kind = "struct"
	// List is up to Bound copies of Elem, one for each turn of Value.Iterator
	// that yields. Elements that are not alike are Fields instead. With Len, the
	// list is reported as cut when that exceeds what is read.
	List Kind = "list"
	// Choice is the first of Fields whose Match holds the low Size bytes of X,
	// zero-extended. A field with no Match is the default and must come last;
	// with no default, any other number is unreadable.
	Choice Kind = "choice"
	// Ref is the Type at address X, or null for 0. Unless Free, it is the
	// address itself in a cycle, and within Bound other Refs that are not Free.
	Ref Kind = "ref"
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

// Format is a way to show a value other than its Kind's own.
type Format string

// The formats.
const (
	// FormatMap shows a List of keys and values, each pair a Struct, as an object.
	FormatMap Format = "map"
	// FormatTime shows a Struct of Unix seconds and nanoseconds as RFC 3339 text.
	FormatTime Format = "time"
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
	// Size is 1, 2, 4 or 8 for a scalar or a Choice. In a List with no Loop, it
	// is the distance between elements.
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
	// Unit is the bytes in each character of a wide string: 2 for UTF-16, and 4
	// for UTF-32. It is 0 for bytes.
	Unit   int    `json:"unit,omitempty"`
	Format Format `json:"format,omitempty"`

	// Loop walks a List whose elements do not lie side by side.
	Loop *Loop `json:"loop,omitempty"`
	// Elem has the loop's Items as its variables, and is closed as Loop says.
	Elem *Value `json:"elem,omitempty"`
	// Type is what a Ref leads to. It is not stored, as it may lead to itself:
	// readers have hit.Tables instead.
	Type *Type `json:"-"`
	Free bool  `json:"free,omitempty"`
}

// Type says how to read an object wherever it lies. A type may lead to itself,
// and a back end has one copy of each however many Refs lead to it.
type Type struct {
	// Value is closed as Loop says. Its variable 0 is the Ref's X, and 1 is the
	// Ref's Len, if it has one.
	Value Value
}

// MaxNesting is how many Refs, Free or not, can be open at once. One more is cut.
const MaxNesting = 64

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
	return v.Kind == CString || v.Kind == String || v.Kind == Join || v.Kind == Comm
}

// Array returns a List of up to bound elements that lie stride bytes apart.
// elem's variable 0 is its address. A nil length is bound itself.
func Array(first, length *Expr, stride, bound int, elem Value) Value {
	return Value{Kind: List, X: first, Len: length, Size: stride, Bound: bound, Elem: &elem}
}

// Iterator returns the loop of a List that has an Elem.
func (v *Value) Iterator() *Loop {
	switch {
	case v.Loop != nil:
		return v.Loop
	case v.Len == nil:
		return Stride(v.X, Const(int64(v.Bound)), int64(v.Size), v.Bound)
	default:
		return Stride(v.X, v.Len, int64(v.Size), v.Bound)
	}
}

// Parts returns how many parts Part can give.
func (v *Value) Parts() int {
	if v.Elem != nil && v.Loop == nil {
		return v.Bound
	}
	return len(v.Fields)
}

// Part returns a member, case or element as a value that can be read alone.
func (v *Value) Part(i int) *Value {
	if v.Elem == nil {
		return &v.Fields[i].Value
	}
	addr := Offset(v.X, int64(i*v.Size))
	if v.Len != nil {
		addr = Check(Apply(OpBelow, Const(int64(i)), v.Len), addr, "")
	}
	part := v.Elem.MapExprs(func(x *Expr) *Expr { return x.Bind(addr) })
	return &part
}

// Resolve returns the value that a path names, as OpArg has it.
func Resolve(args []Arg, path []int) *Value {
	v := &args[path[0]].Value
	for _, i := range path[1:] {
		v = v.Part(i)
	}
	return v
}

// Walk calls visit for v and then for each of its Fields, at any depth. An Elem
// or a Type is a scope of its own, and is left out.
func (v *Value) Walk(visit func(*Value)) {
	visit(v)
	for i := range v.Fields {
		v.Fields[i].Value.Walk(visit)
	}
}

// Exprs returns the expressions that v itself reads in its scope.
func (v *Value) Exprs() []*Expr {
	if v.Loop != nil {
		return v.Loop.Init
	}
	return slices.DeleteFunc([]*Expr{v.Len, v.X}, func(x *Expr) bool { return x == nil })
}

// Uses reports whether op occurs in the Exprs of v or of its Fields.
func (v *Value) Uses(op Op) bool {
	return slices.ContainsFunc(v.Exprs(), func(x *Expr) bool { return x.Uses(op) }) ||
		slices.ContainsFunc(v.Fields, func(f Field) bool { return f.Value.Uses(op) })
}

// MapExprs returns a copy of v in which f has replaced its Exprs and those of
// its Fields.
func (v *Value) MapExprs(f func(*Expr) *Expr) Value {
	out := *v
	if v.X != nil {
		out.X = f(v.X)
	}
	if v.Len != nil {
		out.Len = f(v.Len)
	}
	if v.Loop != nil {
		out.Loop = v.Loop.mapInit(f)
	}
	out.Fields = nil
	for _, field := range v.Fields {
		field.Value = field.Value.MapExprs(f)
		out.Fields = append(out.Fields, field)
	}
	return out
}
