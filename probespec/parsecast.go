package probespec

import (
	"slices"
	"strings"

	"github.com/goprobe/goprobe/internal/text"
)

var (
	// cType is words, each perhaps with template arguments, and then stars, which may be const.
	cType = text.LazyPattern(`^ *([\pL_:][\pL\pN_:.]*(?:<.*>[\pL\pN_:]*)?(?: +[\pL_][\pL\pN_:]*(?:<.*>)?)*) *((?:\* *(?:const *)?)*)$`)
	// goType is stars and then a name, which may have a path or type arguments.
	goType = text.LazyPattern(`^ *(\**)(?:const |mut )?([\pL_\[](?:[\pL\pN_:./%\[\]*-]|<.*>|\[.*\])*) *$`)
	// (u64)&x casts an address, where (flags)&mask is a mask.
	addressType = text.LazyPattern(`^(?:[usx](?:32|64)|u?int(?:ptr|64)_t|long|size_t)$`)
	addressOf   = text.LazyPattern(`^&[\pL_@(]`)
	// rustType is what follows "as".
	rustType = text.LazyPattern(`^((?:\*(?:const|mut) +)*)([\pL_][\pL\pN_]*(?:::[\pL\pN_]+)*)`)
)

// typeInParentheses reads the text of the parentheses at the cursor as a type, and
// returns what follows them.
func (s *scanner) typeInParentheses(asGo bool) (t TypeName, after string, ok bool) {
	const longest = 1024
	if !s.at("(") {
		return t, "", false
	}
	n := bracketed(s.rest()[:min(len(s.rest()), longest)])
	if n < 0 {
		return t, "", false
	}
	text, after := s.rest()[1:n-1], s.rest()[n:]
	t.Span = Span{s.pos + 1, s.pos + n - 1}
	if asGo {
		m := goType().FindStringSubmatch(text)
		if m != nil {
			t.Name, t.Pointers, t.StarsFirst = m[2], len(m[1]), m[1] != ""
		}
		return t, after, m != nil
	}
	m := cType().FindStringSubmatch(text)
	if m == nil || slices.Contains(strings.Fields(m[1]), "as") {
		return t, "", false
	}
	t.Name, t.Pointers = strings.Join(strings.Fields(m[1]), " "), strings.Count(m[2], "*")
	return t, after, true
}

// cCast consumes (TYPE)X. A lone name in parentheses is a type only if an operand
// touches it.
func (s *scanner) cCast() (Value, bool) {
	start := s.pos
	t, after, ok := s.typeInParentheses(false)
	if !ok || s.at(anonymous) {
		return nil, false
	}
	// In (a<b && c>d), the spaces are not those of a type.
	words, _, _ := strings.Cut(t.Name, "<")
	if sure := t.Pointers > 0 || strings.Contains(words, " ") || addressType().MatchString(t.Name) && addressOf().MatchString(after); sure {
		after = strings.TrimLeft(after, spaces)
	} else if !startsOperand(after, strings.Contains(t.Name, ".")) {
		return nil, false
	}
	s.pos = len(s.text) - len(after)
	var x Value
	if s.digitAt(0) {
		number := s.pos
		o := s.number()
		o.Span = s.from(number)
		x = o.Expr()
	} else {
		x = s.single(s.value())
	}
	return &Cast{s.from(start), t, x}, true
}

// startsOperand tells (T)*p from (n)*2 and (s.len)*n.
func startsOperand(text string, dotted bool) bool {
	if text != "" && !dotted && strings.ContainsRune("*%", rune(text[0])) {
		return len(text) > 1 && !strings.ContainsRune(spaces+"0123456789(", rune(text[1]))
	}
	return startsWord(text) || text != "" && strings.ContainsRune(`(@\`, rune(text[0]))
}

// goCast consumes (*TYPE)(X).
func (s *scanner) goCast() (Value, bool) {
	start := s.pos
	t, after, ok := s.typeInParentheses(true)
	if !ok || !t.StarsFirst || !strings.HasPrefix(after, "(") {
		return nil, false
	}
	s.pos = t.End + 1
	x := s.parenthesised()
	return &Cast{s.from(start), t, x}, true
}

// rustCast consumes the "as TYPE" after x.
func (s *scanner) rustCast(x Operand) Operand {
	s.accept("as ")
	s.skipSpace()
	s.descend()
	m := rustType().FindStringSubmatch(s.rest())
	if m == nil || x.Kind == OperandString || m[2] == "as" {
		s.expected("a type, after a number or a pointer").hint("as in (p as *const Request) or (n as u32)")
		return x
	}
	t := TypeName{Span: Span{s.pos, s.pos + len(m[0])}, Name: m[2], Pointers: strings.Count(m[1], "*"), StarsFirst: m[1] != ""}
	s.pos = t.End
	return Operand{Span: s.from(x.Start), Value: &Cast{s.from(x.Start), t, x.Expr()}}
}

// assertion consumes the (TYPE) of x.(TYPE).
func (s *scanner) assertion(start int, x Value) Value {
	t, _, ok := s.typeInParentheses(true)
	if !ok {
		s.expected("a type in parentheses").hint("as in err.(*fs.PathError)")
		return x
	}
	s.pos = t.End + 1
	return &Assertion{s.from(start), x, t}
}
