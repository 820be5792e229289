package ir

// maxScan is the most characters that are searched in a process's memory.
const maxScan = 1 << 20

// Text is a string in the process's memory, as an operand.
type Text struct {
	// Len counts characters.
	Data, Len *Expr
	// Unit is that of the string.
	Unit int
}

// InMemory returns the whole of a String or a CString, whatever a hit would keep of it.
func (v *Value) InMemory() Text {
	t := Text{v.X, v.Len, v.Unit}
	if v.Kind != CString {
		return t
	}
	unit, addr, n := max(v.Unit, 1), Var(0), Var(1)
	end := Not(Load(addr, unit))
	if v.Bound > 0 {
		end = Or(Apply(OpEq, n, Const(int64(v.Bound))), end)
	}
	chars := &Loop{
		Init: []*Expr{v.X, Const(0)}, While: Const(1), Items: []*Expr{n},
		Next: []*Expr{Offset(addr, int64(unit)), Offset(n, 1)}, Turns: maxScan,
	}
	t.Len = chars.Find(end, 0, "")
	return t
}

// spare returns how many bytes longer than want the string is.
func (t Text) spare(want string) *Expr {
	return Offset(Apply(OpMul, t.Len, Const(int64(max(t.Unit, 1)))), -int64(len(want)))
}

func holdsAt(addr *Expr, want string) *Expr {
	return Matches(want, func(offset, size int) *Expr { return Load(Offset(addr, int64(offset)), size) })
}

// Equals tests whether the string is text.
func (t Text) Equals(text string) *Expr {
	want := Encode(text, t.Unit)
	return And(Not(t.spare(want)), holdsAt(t.Data, want))
}

// HasPrefix tests whether the string starts with text.
func (t Text) HasPrefix(text string) *Expr {
	want := Encode(text, t.Unit)
	return And(Apply(OpLess, Const(-1), t.spare(want)), holdsAt(t.Data, want))
}

// HasSuffix tests whether the string ends with text.
func (t Text) HasSuffix(text string) *Expr {
	want := Encode(text, t.Unit)
	return And(Apply(OpLess, Const(-1), t.spare(want)), holdsAt(Apply(OpAdd, t.Data, t.spare(want)), want))
}

// Contains tests whether text is anywhere in the string.
func (t Text) Contains(text string) *Expr {
	want, unit := Encode(text, t.Unit), int64(max(t.Unit, 1))
	addr, spare := Var(0), Var(1)
	past := Apply(OpLess, spare, Const(0))
	starts := &Loop{
		Init: []*Expr{t.Data, t.spare(want)}, While: Const(1), Items: []*Expr{Not(past)},
		Next: []*Expr{Offset(addr, unit), Offset(spare, -unit)}, Turns: maxScan,
	}
	return starts.Find(Or(past, holdsAt(addr, want)), 0, "")
}

// Length returns the characters of a string, which is unreadable if it was cut.
func (k Kept) Length() *Expr {
	return Check(Not(k.cut()), Apply(OpUDiv, k.Number(), Const(int64(max(k.Unit, 1)))), "")
}
