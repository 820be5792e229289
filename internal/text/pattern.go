package text

import (
	"regexp"
	"sync"
)

// LazyPattern compiles a regular expression when it is first used. One with Unicode
// classes or counted repeats would otherwise add to the start of every run.
func LazyPattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}
