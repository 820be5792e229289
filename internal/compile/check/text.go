package check

import (
	"encoding/hex"
	"strings"

	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/probespec"
)

// textTests are those of a string, wherever it is.
type textTests interface {
	Equals(text string) *ir.Expr
	HasPrefix(text string) *ir.Expr
	HasSuffix(text string) *ir.Expr
	Contains(text string) *ir.Expr
}

// label is text that is known before the run.
type label string

func (l label) Equals(text string) *ir.Expr    { return ir.Truth(string(l) == text) }
func (l label) HasPrefix(text string) *ir.Expr { return ir.Truth(strings.HasPrefix(string(l), text)) }
func (l label) HasSuffix(text string) *ir.Expr { return ir.Truth(strings.HasSuffix(string(l), text)) }
func (l label) Contains(text string) *ir.Expr  { return ir.Truth(strings.Contains(string(l), text)) }

// testsOf returns the tests of the string o, and the bytes that want stands for there.
func (c *checker) testsOf(o Operand, v probespec.Value, want string, at probespec.Span) (textTests, string, *fault) {
	if o.Value.Format == ir.FormatHex {
		bytes, err := hex.DecodeString(want)
		if err != nil {
			return nil, "", c.faultf(at, "%s is shown in hex, so it is tested against pairs of hex digits", v).hint("write %q", hex.EncodeToString([]byte(want)))
		}
		want = string(bytes)
	}
	switch kind := o.Value.Kind; {
	case kind == ir.Label:
		return label(o.Value.Text), want, nil
	case o.path != nil:
		return ir.Kept{Path: o.path, Unit: o.Value.Unit}, want, nil
	case kind == ir.String || kind == ir.CString:
		return o.Value.InMemory(), want, nil
	default:
		return nil, "", c.faultf(v.Pos(), "%s can be tested only in --where", v)
	}
}

func (c *checker) notText(needs string, v probespec.Value, is *ir.Value) *fault {
	if is.Format.NamesAddress() {
		return c.unnamed(v)
	}
	f := c.faultf(v.Pos(), "%s needs a string, and %s is %s", needs, v, describe(is))
	if IsWide(is) {
		f.hint("for wide text, put NAME=%s:string in the spec, and test NAME", v)
	} else if is.Kind == ir.Hex {
		f.hint("if it points to text, cast it, as in (char *)%s", v)
	}
	return f
}

// IsWide reports whether v has a type of wide characters, which a cast to char would misread.
func IsWide(v *ir.Value) bool {
	return strings.Contains(v.TypeName, "wchar_t") || strings.Contains(v.TypeName, "char16_t") || strings.Contains(v.TypeName, "char32_t")
}

func (c *checker) unnamed(v probespec.Value) *fault {
	return c.faultf(v.Pos(), "%s cannot be tested: addresses get their names after the hit has left the kernel", v).
		hint("print it, and filter the output")
}

func (c *checker) compareString(left Operand, cond *probespec.Cond) (*ir.Expr, *fault) {
	op, text := cond.Op, cond.Right.Text
	switch {
	case cond.Right.Kind != probespec.OperandString:
		return nil, c.faultf(cond.Right.Span, "%s is a string, so compare it with text in quotes", cond.Left).
			hint(`as in %[1]s == "abc" or %[1]s ~ "ab*"`, cond.Left)
	case op == probespec.OpMatch:
		prefix, open := strings.CutSuffix(text, "*")
		if strings.Contains(prefix, "*") && !left.isTypeName {
			return nil, c.faultf(cond.Right.Span, "~ matches a prefix, so a * may only end the pattern").
				hint(`elsewhere, use contains(%[1]s, "abc") or ends_with(%[1]s, "abc")`, cond.Left)
		}
		if text = prefix; !open {
			op = probespec.OpEqual
		}
	case op != probespec.OpEqual && op != probespec.OpNotEqual:
		return nil, c.faultf(cond.Span, "strings have no order").hint("compare them with ==, != or ~")
	}
	tests, text, f := c.testsOf(left, cond.Left.Expr(), text, cond.Right.Span)
	switch {
	case f != nil:
		return nil, f
	case op == probespec.OpMatch:
		return c.try(tests.HasPrefix(text)), nil
	case op == probespec.OpEqual:
		return c.try(tests.Equals(text)), nil
	default:
		return c.try(ir.Not(tests.Equals(text))), nil
	}
}

// textTest checks contains and ends_with.
func (c *checker) textTest(v *probespec.Call) (Operand, *fault) {
	want, ok := v.Text.(*probespec.Literal)
	if !ok || want.Kind != probespec.OperandString {
		return Operand{}, c.faultf(v.Text.Pos(), "%s looks for text in quotes", v.Func).hint(`as in %s(%s, "abc")`, v.Func, v.X)
	}
	o, f := c.operand(v.X, AsText, nil)
	if f != nil || isMissing(o.Value) {
		return o, f
	}
	if name, ok := c.dynamicType(o); ok {
		o = name
	}
	if !o.Value.IsString() && o.Value.Kind != ir.Label {
		return o, c.notText(string(v.Func), v.X, o.Value)
	}
	tests, text, f := c.testsOf(o, v.X, want.Text, want.Span)
	if f != nil {
		return o, f
	}
	test := tests.HasSuffix
	if v.Func == probespec.FuncContains {
		test = tests.Contains
	}
	return computed(ir.Bool, 1, o.guarded(test(text))), nil
}

// dynamicType returns the string that a Go interface shows as, or a C string that
// may be null. Both lie in cases that have no name.
func (c *checker) dynamicType(o Operand) (Operand, bool) {
	for i, f := range o.Value.Fields {
		if o.Value.Kind != ir.Choice || f.Name != "" {
			continue
		}
		inner := c.part(o, i)
		if inner.Value.IsString() {
			inner.isTypeName = true
			return inner, true
		}
		if name, ok := c.dynamicType(inner); ok {
			return name, true
		}
	}
	return Operand{}, false
}
