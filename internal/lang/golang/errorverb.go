package golang

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
)

// quoted is strconv.Quote. Which characters past ASCII it escapes depends on the
// release's tables of Unicode, so only the blocks whose every one is a letter pass.
func quoted(w *writer, o lang.Object) ir.Value {
	return quote(w, o, "go quote", func(c string) string {
		if c == "\x7f" && before(w.Frame, "go1.19") {
			return `"\u007f"`
		}
		return strconv.Quote(c)
	}, true)
}

// timeQuoted is the quoting of package time, which escapes by bytes.
func timeQuoted(w *writer, o lang.Object) ir.Value {
	return quote(w, o, "go time quote", func(c string) string {
		switch {
		case c[0] < ' ' || c[0] >= 0x80:
			return fmt.Sprintf(`"\x%02x"`, c[0])
		case c == `"` || c == `\`:
			return `"\` + c + `"`
		default:
			return `"` + c + `"`
		}
	}, false)
}

func quote(w *writer, o lang.Object, use string, spell func(string) string, decodes bool) ir.Value {
	seq := w.sequence(o)
	body := w.sh.Refer(lang.TypeKey{Use: use}, seq.Data, seq.Length, 0, func(lang.DeepShaper) ir.Value {
		op, n := ir.Apply, ir.Const
		at, end := ir.Var(0), ir.Var(1)
		first := ir.Load(at, 1)
		choice := ir.Value{Kind: ir.Choice, Size: 1, X: first, Fields: []ir.Field{{Value: ir.Value{Kind: ir.String, X: at, Len: n(1)}}}}
		for c := range 256 {
			char := string([]byte{byte(c)})
			if spelled := spell(char); spelled == `"`+char+`"` {
				choice.Fields[0].Match = append(choice.Fields[0].Match, uint64(c))
			} else if c < 0x80 || !decodes {
				choice.Fields = append(choice.Fields, ir.Field{Match: []uint64{uint64(c)}, Value: ir.Literal(spelled[1 : len(spelled)-1])})
			}
		}
		width := n(1)
		if decodes {
			width = ir.If(op(ir.OpBelow, first, n(0x80)), n(1), ir.If(op(ir.OpBelow, first, n(0xe0)), n(2), n(3)))
		}
		letter := ir.And(op(ir.OpBelow, op(ir.OpAdd, at, width), ir.Offset(end, 1)), isLetter(at, width))
		const cause = "it quotes a character that only the program can spell"
		choice.Fields = append(choice.Fields, ir.Field{Value: ir.Value{Kind: ir.String, X: ir.Check(letter, at, cause), Len: width}})
		return ir.Value{Kind: ir.List, Bound: lang.MaxTurns, Elem: &choice, Loop: &ir.Loop{
			Init: []*ir.Expr{ir.Var(0), op(ir.OpAdd, ir.Var(0), ir.Var(1))}, While: op(ir.OpBelow, at, end),
			Items: []*ir.Expr{at, end}, Next: []*ir.Expr{op(ir.OpAdd, at, width)}, Turns: lang.MaxTurns,
		}}
	})
	return ir.Concat(ir.Literal(`"`), body, ir.Literal(`"`))
}

// isLetter tests whether the UTF-8 at an address, of 2 or 3 bytes, is a printable
// character of Latin, Greek, Cyrillic, Japanese, Chinese or Korean.
func isLetter(at, width *ir.Expr) *ir.Expr {
	op, n := ir.Apply, ir.Const
	code := ir.Load(at, 1)
	var tests []*ir.Expr
	for i := range int64(2) {
		next, more := ir.Load(ir.Offset(at, i+1), 1), op(ir.OpBelow, n(i+1), width)
		tests = append(tests, ir.If(more, op(ir.OpEq, op(ir.OpShr, next, n(6)), n(2)), n(1)))
		code = op(ir.OpOr, op(ir.OpShl, code, n(8)), ir.If(more, next, n(0)))
	}
	padded := func(r rune) int64 { return int64(binary.BigEndian.Uint32(append([]byte(string(r)), 0, 0)) >> 8) }
	var blocks []*ir.Expr
	for _, b := range [][2]rune{{0xae, 0x377}, {0x3a3, 0x52f}, {0x3041, 0x3096}, {0x3099, 0x30ff}, {0x4e00, 0x9fa5}, {0xac00, 0xd7a3}} {
		blocks = append(blocks, op(ir.OpBelow, ir.Offset(code, -padded(b[0])), n(padded(b[1])-padded(b[0])+1)))
	}
	return ir.And(append(tests, ir.Or(blocks...))...)
}

// typeName is the String method of a reflect.Type, whose data word is a descriptor.
func typeName(w *writer, o lang.Object) ir.Value {
	if !isInterface(o.Type) {
		return w.fail()
	}
	return dynamicName(w.Frame, w.number(w.field(o, "data")))
}

// joined is the errors of a slice, one to a line.
func joined(w *writer, o lang.Object) ir.Value {
	seq := w.sequence(o)
	return separated(seq.Data, seq.Length, 2*w.WordSize(), "\n", plain(w, lang.Subject(seq.Elem)))
}

// named shows a number by the program's own array of names, since those differ between
// releases and architectures. With no name, it is prefix and the number.
func (w *writer) named(x *ir.Expr, prefix string, count int64, firstNames ...string) ir.Value {
	table := findNames(w.Frame, firstNames)
	if table == 0 {
		return w.fail()
	}
	entry := ir.Apply(ir.OpAdd, ir.Addr(table), ir.Apply(ir.OpMul, x, ir.Const(2*w.WordSize())))
	length := ir.And(ir.Apply(ir.OpBelow, x, ir.Const(count)), wordAt(w.Frame, entry, w.WordSize()))
	return ir.When(length, ir.Value{Kind: ir.String, X: wordAt(w.Frame, entry, 0), Len: length}, ir.Concat(ir.Literal(prefix), decimal(x)))
}

// findNames returns the address of an array of strings that starts with an empty one
// and then these, or 0. A stripped file has no symbol for it.
func findNames(f *lang.Frame, names []string) uint64 {
	section := f.ELF.Section(".data")
	if section == nil {
		return 0
	}
	word := uint64(f.WordSize())
	data, length := f.ELF.Data(section.Addr, section.Size), binary.LittleEndian.AppendUint64(nil, uint64(len(names[0])))[:word]
	startsAt := func(table uint64) bool {
		for i, name := range append([]string{""}, names...) {
			entry := table + 2*word*uint64(i)
			if want := binary.LittleEndian.AppendUint64(nil, uint64(len(name))); !bytes.Equal(f.ELF.Data(entry+word, word), want[:word]) {
				return false
			}
			if name == "" {
				continue
			}
			if text, _ := f.ELF.Pointer(entry); string(f.ELF.Data(text, uint64(len(name)))) != name {
				return false
			}
		}
		return true
	}
	for at := 3 * word; at+word <= uint64(len(data)); at += word {
		if table := section.Addr + at - 3*word; bytes.Equal(data[at:at+word], length) && startsAt(table) {
			return table
		}
	}
	return 0
}

func errno(w *writer, o lang.Object) ir.Value {
	count := int64(133)
	if w.Arch.Name == ir.ARM64 {
		count++ // only its table has EHWPOISON
	}
	x := lang.Field(w.number(o), 0, 8*w.WordSize(), true)
	return w.named(x, "errno ", count, "operation not permitted", "no such file or directory")
}

// waitStatus is how a process ended, as os.ProcessState says it.
func waitStatus(w *writer, o lang.Object) ir.Value {
	const signals = 32
	status := w.number(o)
	signal, core := ir.Bits(status, 0, 7, false), ir.Bits(status, 7, 1, false)
	killed := ir.Concat(ir.Literal("signal: "), w.named(signal, "signal ", signals, "hangup", "interrupt", "quit"))
	killed = ir.When(ir.Apply(ir.OpEq, signal, ir.Const(0x7f)), unspelled(w, o), killed)
	exited := ir.Concat(ir.Literal("exit status "), decimal(ir.Bits(status, 8, 8, false)))
	return ir.Concat(ir.When(signal, killed, exited), ir.When(core, ir.Literal(" (core dumped)"), ir.Literal("")))
}

// outOfBounds is runtime.boundsError.
func outOfBounds(w *writer, o lang.Object) ir.Value {
	var usual, negative []format
	for _, form := range []string{
		"[{x}]| with length {y}", "[:{x}]| with length {y}", "[:{x}]| with capacity {y}", "[{x}:{y}]|",
		"[::{x}]| with length {y}", "[::{x}]| with capacity {y}", "[:{x}:{y}]|", "[{x}:{y}:]|",
	} {
		index, limit, _ := strings.Cut(form, "|")
		what := "runtime error: slice bounds out of range "
		if len(usual) == 0 {
			what = "runtime error: index out of range "
		}
		usual, negative = append(usual, text(what+index+limit)), append(negative, text(what+strings.ReplaceAll(index, "{y}", "")))
	}
	isNegative := ir.Apply(ir.OpLess, w.number(w.field(o, "x")), ir.Const(0))
	return ir.When(isNegative, ifSet("signed", byNumber("code", negative...), unspelled)(w, o), byNumber("code", usual...)(w, o))
}

// invalidUnmarshal is json.InvalidUnmarshalError, with a type.
func invalidUnmarshal(w *writer, o lang.Object) ir.Value {
	kind := ir.Bits(ir.Load(ir.Offset(w.number(w.field(o, "Type.data")), 2*w.WordSize()+7), 1), 0, 5, false)
	what := ir.When(ir.Apply(ir.OpEq, kind, ir.Const(int64(reflect.Pointer))), ir.Literal("nil "), ir.Literal("non-pointer "))
	return ir.Concat(ir.Literal("json: Unmarshal("), what, text("{Type:type})")(w, o))
}

// csvError is csv.ParseError, which has a form of its own for csv.ErrFieldCount.
// That has no symbol in a stripped file, and is known by its text.
func csvError(w *writer, o lang.Object) ir.Value {
	const fieldCount = "wrong number of fields"
	types, _ := w.GoTypes()
	simple := types.Named("*errors.errorString")
	err, cause := readInterface(w.Frame, w.field(o, "Err"))
	if len(simple) != 1 || cause != "" {
		return w.fail()
	}
	equal := func(x, y *ir.Expr) *ir.Expr { return ir.Apply(ir.OpEq, x, y) }
	isFieldCount := ir.And(equal(err.typ, ir.Addr(simple[0].Addr)), equal(wordAt(w.Frame, err.data, w.WordSize()), ir.Const(int64(len(fieldCount)))),
		ir.Matches(fieldCount, func(offset, size int) *ir.Expr {
			return ir.Load(ir.Offset(wordAt(w.Frame, err.data, 0), int64(offset)), size)
		}))
	oneLine := equal(w.number(w.field(o, "StartLine")), w.number(w.field(o, "Line")))
	return ir.When(isFieldCount, text("record on line {Line}: {Err}")(w, o), ir.Concat(
		ir.When(oneLine, ir.Literal(""), text("record on line {StartLine}; ")(w, o)), text("parse error on line {Line}, column {Column}: {Err}")(w, o)))
}

// descriptorName is the name of the type whose descriptor o points to.
func descriptorName(w *writer, o lang.Object) ir.Value { return dynamicName(w.Frame, w.number(o)) }

// failedAssertion is runtime.TypeAssertionError, but for two types of one name.
func failedAssertion(w *writer, o lang.Object) ir.Value {
	name := func(field string) *ir.Expr {
		offset, star := nameOffset(w.Frame, w.number(w.field(o, field)))
		return ir.Apply(ir.OpAdd, offset, star)
	}
	static := ifSet("_interface", text("{_interface:desc}"), text("interface"))
	differs := func(w *writer, o lang.Object) ir.Value {
		return ir.When(ir.Apply(ir.OpEq, name("concrete"), name("asserted")), unspelled(w, o), text(" is {concrete:desc}, not {asserted:desc}")(w, o))
	}
	lacks := text("{concrete:desc} is not {asserted:desc}: missing method {missingMethod}")
	return inTurn(text("interface conversion: "),
		ifSet("concrete", ifSet("missingMethod", lacks, inTurn(static, differs)), inTurn(static, text(" is nil, not {asserted:desc}"))))(w, o)
}
