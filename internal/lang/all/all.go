// Package all lists the languages.
package all

import (
	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/lang"
	"github.com/goprobe/goprobe/internal/lang/c"
	"github.com/goprobe/goprobe/internal/lang/cpp"
	"github.com/goprobe/goprobe/internal/lang/golang"
	"github.com/goprobe/goprobe/internal/lang/rust"
)

// Of returns a language. Any that goprobe does not know is taken for C.
func Of(l debuginfo.Language) lang.Language {
	switch l {
	case debuginfo.CPlusPlus:
		return cpp.Language{}
	case debuginfo.Go:
		return golang.Language{}
	case debuginfo.Rust:
		return rust.Language{}
	default:
		return c.Language{}
	}
}
