package ir

// Concat returns a part of a Join that is other parts in a row.
//
// A part is a string of bytes, a Label, an integer in decimal, or a Struct, List,
// Choice or Free Ref of parts. Null and a nil Ref add nothing. The whole is cut
// where a part is, and is unreadable if one is. An Unavailable part may have
// Fields, which are parts that complete its cause.
func Concat(parts ...Value) Value {
	v := Value{Kind: Struct}
	for _, part := range parts {
		v.Fields = append(v.Fields, Field{Value: part})
	}
	return v
}

// Literal returns the Label of a text.
func Literal(text string) Value { return Value{Kind: Label, Text: text} }

// When returns yes if cond holds, and otherwise no.
func When(cond *Expr, yes, no Value) Value {
	return Value{Kind: Choice, X: cond, Size: 8, Fields: []Field{{Match: []uint64{0}, Value: no}, {Value: yes}}}
}

// NullOr returns Null if pointer is 0, and otherwise v.
func NullOr(pointer *Expr, v Value) Value {
	choice := When(pointer, v, Value{Kind: Null})
	choice.Fields[0].Name = "nil"
	return choice
}
