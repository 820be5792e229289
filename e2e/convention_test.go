package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/goprobe/goprobe/internal/testenv"
)

// signatures writes a C program of functions with random parameters and
// results, and the specs that read each of their integers.
type signatures struct {
	random               *rand.Rand
	types, calls, specs  strings.Builder
	structs, nextInteger int
}

// value declares a type, and returns it with an initialiser and the integer
// that each path from name leads to.
func (s *signatures) value(name string, depth int) (typ, literal string, reads []string) {
	integers := []string{"short", "int", "long", "long long", "unsigned short"}
	switch n := s.random.IntN(10); {
	case n < 4 || n < 7 && depth > 1:
		s.nextInteger++
		// The name says what the value must be.
		return integers[s.random.IntN(len(integers))], fmt.Sprint(s.nextInteger), []string{fmt.Sprintf("is%d=%s", s.nextInteger, name)}
	case n >= 7:
		return []string{"float", "double", "float", "double", "long double"}[s.random.IntN(5)], "1.5", nil
	}
	var members, literals []string
	for i := range 1 + s.random.IntN(3) {
		typ, literal, more := s.value(fmt.Sprintf("%s.m%d", name, i), depth+1)
		members, literals, reads = append(members, fmt.Sprintf("%s m%d;", typ, i)), append(literals, literal), append(reads, more...)
	}
	s.structs++
	fmt.Fprintf(&s.types, "struct s%d { %s };\n", s.structs, strings.Join(members, " "))
	return fmt.Sprintf("struct s%d", s.structs), "{" + strings.Join(literals, ", ") + "}", reads
}

func (s *signatures) function(name string) {
	var params, args, reads []string
	for i := range 1 + s.random.IntN(12) {
		typ, literal, more := s.value(fmt.Sprint("p", i), 0)
		params, args, reads = append(params, fmt.Sprintf("%s p%d", typ, i)), append(args, "("+typ+"){"+strings.TrimSuffix(strings.TrimPrefix(literal, "{"), "}")+"}"), append(reads, more...)
	}
	typ, literal, results := s.value("$retval", 0)
	fmt.Fprintf(&s.types, "%s %s(%s) { %[1]s r = %[4]s; return r; }\n", typ, name, strings.Join(params, ", "), literal)
	fmt.Fprintf(&s.calls, "%s(%s);\n", name, strings.Join(args, ", "))
	// $stack keeps the probe on the first instruction, before the frame is built.
	fmt.Fprintf(&s.specs, "%s $stack %s\n%[1]s%%return %[3]s\n", name, strings.Join(reads, " "), strings.Join(results, " "))
}

// The compiler's calls judge where goprobe looks for parameters and results.
func TestKernelCallingConvention(t *testing.T) {
	const functions = 40
	s := &signatures{random: rand.New(rand.NewPCG(7, 11))}
	for i := range functions {
		s.function(fmt.Sprint("f", i))
	}
	compilers := []string{"gcc -g"}
	if runtime.GOARCH == "amd64" && !testenv.InVM() {
		compilers = append(compilers, "clang -g", "gcc -g -m32")
	}
	for _, compiler := range compilers {
		t.Run(compiler, func(t *testing.T) {
			app := testenv.Build(t, compiler, "app.c", s.types.String()+"int main(void) {\n"+s.calls.String()+"return 0; }")
			if err := os.WriteFile(app+".specs", []byte(s.specs.String()), 0o600); err != nil {
				t.Fatal(err)
			}
			hits := testenv.Run(t, ".", testenv.Goprobe(t), "trace", "--file", app+".specs", app, "--", app)
			for n := 1; n <= s.nextInteger; n++ {
				if want := fmt.Sprintf(" is%d=%[1]d ", n); !strings.Contains(strings.ReplaceAll(hits, "\n", " "), want) {
					t.Fatalf("no%sin:\n%s", want, hits)
				}
			}
		})
	}
}
