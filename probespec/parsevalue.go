package probespec

import (
	"slices"
	"strconv"
	"strings"
)

// anonymous is how a demangler starts a name from an unnamed namespace.
const anonymous = "(anonymous namespace)::"

var builtins = []string{"arg1", "retval", "stack", "comm", "latency", "goid", "params", "locals", "vars", "delta", "pid", "tid", "cpu", "caller", "results"}

// value consumes a VALUE. As in C, members and indexes bind before * and &.
func (s *scanner) value() Value {
	defer func(depth int) { s.depth = depth }(s.depth)
	s.descend()
	start := s.pos
	switch {
	case s.accept("*"):
		x := s.single(s.value())
		return &Deref{s.from(start), x}
	case s.accept("&"):
		x := s.single(s.value())
		return &AddressOf{s.from(start), x}
	}
	if cast, ok := s.cCast(); ok {
		return cast
	}
	x := s.primary()
	for s.at("->") || s.at(".") || s.at("[") {
		s.descend()
		x = s.selector(start, s.single(x))
	}
	return x
}

func (s *scanner) selector(start int, x Value) Value {
	if s.accept("[") {
		return s.subscript(start, x)
	}
	if s.at(".(") {
		s.accept(".")
		return s.assertion(start, x)
	}
	arrow := !s.accept(".") && s.accept("->")
	member := s.name("the name of a member", func() bool { return s.takeWhile(isWordRune).Text != "" })
	if root := dottedName(x); root != nil && !arrow && !member.Quoted {
		// (s).len is s.len, and has that tree.
		root.Text += "." + member.Text
		root.End = member.End
		return x
	}
	return &Member{s.from(start), x, member, arrow}
}

// dottedName returns the name that ends v, if a dot would continue it.
func dottedName(v Value) *Name {
	switch v := v.(type) {
	case *Variable:
		if !v.Name.Quoted && v.File.Text == "" {
			return &v.Name
		}
	case *Symbol:
		if !v.Name.Quoted && v.File.Text == "" && !v.HasOffset {
			return &v.Name
		}
	}
	return nil
}

func (s *scanner) primary() Value {
	start := s.pos
	if call, ok := s.call(); ok {
		return call
	}
	if cast, ok := s.goCast(); ok {
		return cast
	}
	switch {
	case s.atMissingValue():
		s.expected("a value").hint("if a word with a $ was here, the shell swallowed it: use single quotes")
		return &Variable{}
	case s.at("(") && !s.at(anonymous):
		return s.parenthesised()
	case s.accept("%"):
		return s.register(start)
	case s.accept("$"):
		return s.builtin(start)
	case s.accept(`\`):
		return s.immediate(start)
	case s.accept("@"):
		return s.afterAt(start)
	case s.at("+") || s.at("-"):
		return s.memory()
	case s.digitAt(0):
		word := s.takeWhile(isWordRune)
		s.fail(word.Span, "a value cannot start with a digit").
			hint(`write \%[1]s for a constant, @%[1]s for the memory at an address, or +%[1]s(VALUE) for an offset`, word.Text)
		return &Variable{}
	}
	name, file := s.nameAndFile("a value")
	return &Variable{s.from(start), name, file}
}

// atMissingValue reports whether the cursor is at something that follows a value.
func (s *scanner) atMissingValue() bool {
	if s.atWordEnd() || s.at("->") {
		return true
	}
	followers := ":.)[]"
	if s.split {
		followers += "<>=!~"
	}
	return strings.Contains(followers, s.rest()[:1]) && !s.at("::") && !s.at("..")
}

func (s *scanner) nameAndFile(what string) (name, file Name) {
	name = s.valueName(what)
	if s.accept("@") {
		file = s.valueName("a source file")
	}
	return name, file
}

func (s *scanner) register(start int) Value {
	name := s.takeWhile(isIdentifierRune)
	switch name.Text {
	case "":
		s.expected("the name of a register")
	case "return":
		s.fail(s.from(start), "%%return is not a value").hint("join it to the function, as in FUNC%%return $retval")
	}
	return &Register{s.from(start), name.Text}
}

func (s *scanner) immediate(start int) Value {
	if s.at(`"`) {
		text := s.quoted()
		return &ImmediateString{s.from(start), text}
	}
	n := s.signed("a number or a quoted string")
	return &Immediate{s.from(start), n}
}

func (s *scanner) memory() Value {
	start := s.pos
	negative := s.at("-")
	s.pos++
	s.accept("u")
	offset := s.signed("an offset, as in +8(VALUE)")
	if negative {
		offset = -offset
	}
	x := s.parenthesised()
	return &Memory{s.from(start), x, offset}
}

// afterAt consumes the rest of a value that starts with @.
func (s *scanner) afterAt(start int) Value {
	switch {
	case s.accept("+"):
		offset := s.signed("a file offset")
		return &FileOffset{s.from(start), offset}
	case s.digitAt(0):
		address := s.unsigned("an address")
		return &Absolute{s.from(start), address}
	case s.at("entry("):
		s.accept("entry")
		x := s.parenthesised()
		return &Entry{s.from(start), x}
	}
	v := &Symbol{}
	v.Name, v.File = s.nameAndFile("the name of a data symbol")
	if (s.at("+") || s.at("-") && !s.at("->")) && (!s.split || s.digitAt(1)) {
		v.Offset, v.HasOffset = s.signed("an offset"), true
	}
	v.Span = s.from(start)
	return v
}

func (s *scanner) builtin(start int) Value {
	word := s.takeWhile(isIdentifierRune).Text
	if word == "delta" {
		s.expect("(")
		counter := s.takeWhile(func(r rune) bool { return isIdentifierRune(r) || strings.ContainsRune("-:.", r) })
		if counter.Text == "" {
			s.expected("a counter, as in $delta(page-faults)")
		}
		s.expect(")")
		return &Delta{s.from(start), counter.Text}
	}
	stem := strings.TrimRight(word, "0123456789")
	v := &Builtin{Span: s.from(start), Name: BuiltinName(stem), Numbered: stem != word}
	if word == "COMM" {
		v.Name = BuiltinComm
		return v
	}
	takesNumber := v.Name == BuiltinArg || v.Name == BuiltinRetval || v.Name == BuiltinStack
	n, err := strconv.ParseUint(word[len(stem):], 10, 16)
	v.N = int(n)
	switch {
	case !takesNumber && !slices.Contains(builtins, word):
		s.fail(v.Span, "unknown value $%s", word).suggest("$", word, builtins).
			hint("the values with a $ are: $%s", strings.Join(builtins, " $"))
	case v.Numbered && err != nil:
		s.fail(v.Span, "the number in $%s is too large", word)
	case n == 0 && (v.Name == BuiltinArg || v.Name == BuiltinRetval && v.Numbered):
		s.fail(v.Span, "$%sN counts from 1", stem).hint("the first is $%s1", stem)
	}
	return v
}

// single returns x, and fails if it stands for many values.
func (s *scanner) single(x Value) Value {
	if isWildcard(x) {
		s.fail(x.Pos(), "%s stands for many values, so it cannot be part of another", x)
	}
	return x
}

func isWildcard(v Value) bool {
	b, ok := v.(*Builtin)
	return ok && (b.Name == BuiltinParams || b.Name == BuiltinLocals || b.Name == BuiltinVars || b.Name == BuiltinResults)
}
