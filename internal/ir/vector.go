package ir

import (
	"slices"
	"strconv"
	"strings"
)

// A word of a vector register is an OpReg like any other, so that whatever asks
// if a value depends on registers need not know of them. Its name is the
// assembler's, with upperHalf after it for bits 64 to 127.
const upperHalf = ".hi"

// NotSaved is the cause for a vector register that a hit could not get at.
const NotSaved = "the vector registers were not saved in time"

// Vector returns the low 64 bits of vector register n.
func Vector(a Arch, n int) *Expr {
	if a == ARM64 {
		return Reg("v" + strconv.Itoa(n))
	}
	return Reg("xmm" + strconv.Itoa(n))
}

// VectorWord says which vector register e is, and which of its two words.
func (e *Expr) VectorWord() (n, word int, ok bool) {
	if e == nil || e.Op != OpReg {
		return 0, 0, false
	}
	name, upper := strings.CutSuffix(e.Reg, upperHalf)
	if upper {
		word = 1
	}
	for _, bank := range []string{"xmm", "v"} {
		if number, found := strings.CutPrefix(name, bank); found {
			n, err := strconv.Atoi(number)
			return n, word, err == nil
		}
	}
	return 0, 0, false
}

// IsVector reports whether e is a word of a vector register.
func (e *Expr) IsVector() bool {
	_, _, ok := e.VectorWord()
	return ok
}

// Upper returns the word above e, if e is the low one of a vector register.
func (e *Expr) Upper() (*Expr, bool) {
	if _, word, ok := e.VectorWord(); !ok || word != 0 {
		return nil, false
	}
	return Reg(e.Reg + upperHalf), true
}

// UsesVectors reports whether e reads a vector register, at any depth.
func (e *Expr) UsesVectors() bool {
	return e != nil && (e.IsVector() || slices.ContainsFunc(e.Operands(), (*Expr).UsesVectors))
}

// UsesVectors reports whether the Exprs of v or of its Fields do.
func (v *Value) UsesVectors() bool {
	return slices.ContainsFunc(v.Exprs(), (*Expr).UsesVectors) ||
		slices.ContainsFunc(v.Fields, func(f Field) bool { return f.Value.UsesVectors() })
}

// WithoutVectors returns a copy of v in which each part that reads a vector
// register is unavailable, for that cause.
func (v *Value) WithoutVectors(cause string) Value {
	if slices.ContainsFunc(v.Exprs(), (*Expr).UsesVectors) {
		return Value{Kind: Unavailable, Text: cause}
	}
	out := *v
	out.Fields = slices.Clone(v.Fields)
	for i := range out.Fields {
		out.Fields[i].Value = out.Fields[i].Value.WithoutVectors(cause)
	}
	return out
}
