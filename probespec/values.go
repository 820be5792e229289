package probespec

// ParseValues parses values that belong to no place, into a spec with no Point.
// Its errors are of type *Error.
func ParseValues(text string) (*Spec, error) {
	s := newScanner(text, "value")
	spec := &Spec{Text: text, Args: s.args()}
	if len(spec.Args) == 0 {
		s.expected("a value")
	}
	if s.err != nil {
		return nil, s.err
	}
	return spec, nil
}

// args consumes the rest of the text.
func (s *scanner) args() (args []Arg) {
	named := map[string]bool{}
	for s.skipSpace(); !s.atEnd(); s.skipSpace() {
		arg := s.arg()
		if named[arg.Name.Text] {
			s.fail(arg.Name.Span, "two values are named %q", arg.Name.Text).hint("give each its own NAME=")
		}
		named[arg.Name.Text] = arg.Name.Text != ""
		args = append(args, arg)
	}
	return args
}
