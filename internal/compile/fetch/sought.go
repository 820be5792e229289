package fetch

import (
	"errors"
	"slices"
	"strings"

	"github.com/goprobe/goprobe/internal/compile/check"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
	"github.com/goprobe/goprobe/probespec"
)

// split takes the operators out of the names in arg, unless each names something whole.
func split(text string, arg probespec.Arg, frames []*frame) probespec.Arg {
	unknown := false
	probespec.Walk(arg.Value, func(v probespec.Value) {
		var name probespec.Name
		switch v := v.(type) {
		case *probespec.Variable:
			name = v.Name
		case *probespec.Symbol:
			name = v.Name
		}
		if !name.Quoted && strings.ContainsAny(name.Text, "/-%<~") {
			unknown = unknown || !slices.ContainsFunc(frames, func(f *frame) bool {
				_, err := f.eval(v, false)
				return err == nil
			})
		}
	})
	if !unknown {
		return arg
	}
	if again, ok := probespec.Split(text, arg); ok {
		return again
	}
	return arg
}

// nameOf evaluates a name. In what a run seeks, that of a printed value comes first.
func (f *frame) nameOf(v *probespec.Variable) (lang.Object, error) {
	for _, reading := range v.Name.Readings() {
		arg, printed := f.printed[reading.Root.Text]
		switch {
		case printed && arg == nil:
			return lang.Object{}, absentError{f.errorf(reading.Root.Span, "%s is a value of another spec", reading.Root)}
		case printed:
			o, err := f.printedObject(*arg)
			if err != nil {
				return o, err
			}
			return f.members(o, reading)
		}
	}
	return f.variable(v)
}

func (f *frame) printedObject(arg probespec.Arg) (lang.Object, error) {
	printed := f.printed
	f.printed = nil
	defer func() { f.printed = printed }()
	o, err := f.eval(arg.Value, wantsType(arg.Type))
	if err != nil || arg.Type == nil {
		return o, err
	}
	sh := f.newShaper()
	value, err := sh.show(o, arg)
	f.intoOwned = f.intoOwned || sh.needsEntry
	return objectOf(value, nil), err
}

// seek appends to each site's arguments what a run wants beyond the spec's items.
func (r *request) seek(run *check.Run, items []item, frames []*frame, args [][]ir.Arg) error {
	r.printed = map[string]*probespec.Arg{}
	for _, name := range run.Printed {
		r.printed[name] = nil
	}
	for i := range items {
		r.printed[args[0][i].Name] = &items[i].Arg
	}
	for _, sought := range run.Sought {
		r.spec = &probespec.Spec{Text: sought.Text, Point: r.spec.Point}
		column, err := r.column(item{Arg: sought.Arg}, frames)
		if _, ok := errors.AsType[*probespec.Error](err); ok {
			if sought.Err == nil || errors.Is(sought.Err, check.ErrAbsent) {
				sought.Err = err
			}
			continue
		} else if err != nil {
			return err
		}
		for site, arg := range column {
			arg.Name, arg.Source, arg.Hidden = sought.Name(), sought.Arg.Value.String(), true
			args[site] = append(args[site], arg)
		}
	}
	return nil
}
