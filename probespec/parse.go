package probespec

import (
	"strconv"
	"strings"
)

// Parse parses one spec. Its errors are of type *Error.
func Parse(text string) (*Spec, error) {
	s := newScanner(text, "spec")
	spec := &Spec{Text: text}
	s.skipSpace()
	spec.Group, spec.Event = s.eventName()
	spec.Point = s.point()
	named := map[string]bool{}
	for s.skipSpace(); !s.atEnd(); s.skipSpace() {
		before := *s
		arg := orSplit(s, s.arg)
		if s.err != nil {
			s.blameOperator(before, spec.Args)
		}
		if named[arg.Name.Text] {
			s.fail(arg.Name.Span, "two values are named %q", arg.Name.Text).hint("give each its own NAME=")
		}
		named[arg.Name.Text] = arg.Name.Text != ""
		spec.Args = append(spec.Args, arg)
	}
	if s.err != nil {
		return nil, s.err
	}
	return spec, nil
}

// blameOperator replaces the error of the value that starts at the cursor of before,
// if all that is wrong is an operator with no brackets around it.
func (s *scanner) blameOperator(before scanner, earlier []Arg) {
	starts := []int{before.pos}
	if len(earlier) > 0 {
		starts = append(starts, earlier[len(earlier)-1].Start)
	}
	for _, start := range starts {
		trial := before
		trial.pos, trial.split = start, true
		arg := trial.named(func() Value { return trial.expression().Expr() })
		arg.End = len(strings.TrimRight(s.text[:arg.End], spaces))
		switch arg.Value.(type) {
		case *Binary, *Condition:
			if trial.pos = arg.End; trial.err == nil && trial.atWordEnd() && arg.End >= s.err.Span.Start {
				s.err = nil
				s.fail(arg.Span, "in a spec, operators go inside brackets").hint("write %s", arg)
				return
			}
		}
	}
}

// eventName consumes [GROUP:]EVENT= if the spec starts with that.
func (s *scanner) eventName() (group, event Name) {
	start := s.pos
	event = s.takeWhile(func(r rune) bool { return r == '-' || isIdentifierRune(r) })
	grouped := s.accept(":")
	if grouped {
		group, event = event, s.takeWhile(isIdentifierRune)
	}
	// The kernel allows a hyphen in a group, though not at its start.
	goodGroup := !grouped || isIdentifier(strings.ReplaceAll(group.Text, "-", "0"))
	if goodGroup && isIdentifier(event.Text) && s.accept("=") {
		isOperator := event.Text == "operator" && (s.atWordEnd() || s.at("=") || s.at("("))
		if !isOperator {
			return group, event
		}
	}
	s.pos = start
	return Name{}, Name{}
}

func (s *scanner) point() Point {
	p := Point{Span: Span{Start: s.pos}}
	switch {
	case s.at("%return") && !startsWord(s.rest()[len("%return"):]):
		s.fail(Span{s.pos, s.pos + len("%return")}, "%%return needs a function before it").hint("write FUNC%%return, with no space")
	case s.accept("%"):
		s.usdt(&p)
	case s.at("0x") || s.at("0X"):
		p.Kind, p.Address = AtAddress, s.unsigned("an address")
	case s.at("@") && !s.at("@@"):
		s.fail(Span{s.pos, s.pos + 1}, "a spec starts with the place to probe, not with a value").
			hint("name a function first, as in: main @counter")
	default:
		p.Name = s.pointName("a function, a source line or an address")
	}
	s.pointSuffixes(&p)
	p.End = s.pos
	switch {
	case s.at("="):
		s.fail(p.Span, "%q is not a valid event name", s.text[p.Start:p.End]).
			hint("[GROUP:]EVENT is made of letters, digits and _, and no part starts with a digit").
			hint("if the = is part of a function's name, put that name in double quotes")
	case !s.atWordEnd():
		s.expected("a space after the probe point")
	}
	return p
}

func (s *scanner) usdt(p *Point) {
	part := func() bool {
		return s.takeWhile(func(r rune) bool { return isWordRune(r) || strings.ContainsRune("-.*?[]", r) }).Text != ""
	}
	p.Kind, p.Name = AtUSDT, s.name("a USDT probe, as in %provider:name", part)
	if s.accept(":") {
		p.Provider, p.Name = p.Name, s.name("the name of a USDT probe", part)
	}
}

// pointSuffixes consumes @FILE and one other suffix, in either order.
func (s *scanner) pointSuffixes(p *Point) {
	for {
		start := s.pos
		if p.Name.Text != "" && p.Kind != AtUSDT && p.File.Text == "" && s.accept("@") {
			p.File = s.pointFile(p)
			continue
		}
		if s.atWordEnd() || !strings.ContainsRune("+:;%", rune(s.text[start])) {
			return
		}
		before := *p
		s.pointSuffix(p)
		p.Suffix = s.from(start)
		switch {
		case before.Kind == AtUSDT:
			s.fail(p.Suffix, "a USDT probe takes no offset, line, pattern or %%return")
		case before.Kind == AtAddress && p.Kind != AtAddress:
			s.fail(p.Suffix, "an address takes no offset, line or pattern")
		case before.Suffix != Span{}:
			s.fail(p.Suffix, "a point takes only one of +OFFSET, :LINE, ;PATTERN and %%return")
		}
	}
}

func (s *scanner) pointFile(p *Point) Name {
	const what = "a source file or a symbol version"
	if p.Suffix == (Span{}) {
		return s.pointName(what)
	}
	// The file prints before the suffix, so it must not be able to run into it.
	return s.name(what, func() bool {
		return s.takeWhile(func(r rune) bool { return isWordRune(r) || strings.ContainsRune("./-", r) }).Text != ""
	})
}

func (s *scanner) pointSuffix(p *Point) {
	switch {
	case s.accept("+"):
		p.Kind, p.Offset = AtOffset, s.unsigned("an offset")
	case s.accept(":"):
		word := s.takeWhile(isWordRune)
		line, err := strconv.ParseInt(word.Text, 10, 32)
		if err != nil {
			s.fail(word.Span, "%q is not a line number", word.Text)
		}
		p.Kind, p.Line = AtLine, int(line)
	case s.accept(";"):
		p.Kind, p.Pattern = AtPattern, s.name("a pattern for the line's text", s.patternPiece).Text
	case s.accept("%"):
		word := s.takeWhile(isWordRune)
		if word.Text != "return" {
			s.fail(s.from(word.Start-1), "unknown suffix %%%s", word.Text).hint("did you mean %%return?")
		}
		p.Return = true
	}
}

// patternPiece consumes a character, or brackets with the spaces inside them.
// A pattern is a fragment of source, so its brackets need not balance.
func (s *scanner) patternPiece() bool {
	if s.atWordEnd() {
		return false
	}
	n := 1
	if s.at("(") || s.at("[") || s.at("{") {
		n = max(bracketed(s.rest()), 1)
	}
	s.pos += n
	return true
}

// named consumes [NAME=]VALUE[:TYPE].
func (s *scanner) named(value func() Value) Arg {
	arg := Arg{Span: Span{Start: s.pos}}
	if name := s.takeWhile(isIdentifierRune); isIdentifier(name.Text) && !s.at("==") && s.accept("=") {
		arg.Name = name
	} else {
		s.pos = arg.Start
	}
	arg.Value = value()
	if s.accept(":") {
		arg.Type = s.valueType()
	}
	arg.End = s.pos
	return arg
}

func (s *scanner) arg() Arg {
	arg := s.named(s.value)
	switch {
	case s.at("=") && arg.Name.Text == "":
		s.fail(arg.Span, "%q is not a valid name for a value", s.text[arg.Start:arg.End]).
			hint("NAME is made of letters, digits and _, and does not start with a digit")
	case s.at(","):
		s.expected("a space after the value").hint("separate values with spaces alone")
	case !s.atWordEnd():
		s.expected("a space after the value")
	case isWildcard(arg.Value) && (arg.Name.Text != "" || arg.Type != nil):
		s.fail(arg.Span, "%s stands for many values, so it takes no name or type", arg.Value)
	}
	return arg
}
