package release

import (
	"go/importer"
	"go/token"
	"io"
	"os"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"

	"github.com/goprobe/goprobe/internal/testenv"
)

func TestAPI(t *testing.T) {
	t.Parallel()
	for _, change := range apidiff.ModuleChanges(publicAPI(t, testenv.Release(t)), publicAPI(t, testenv.Root(t))).Changes {
		if !change.Compatible {
			t.Error(change.Message)
		}
	}
}

// publicAPI reads the compiler's export data for the packages that the release offered.
func publicAPI(t *testing.T, dir string) *apidiff.Module {
	module := &apidiff.Module{Path: "github.com/goprobe/goprobe"}
	for _, suffix := range []string{"", "/elfsym", "/perfarray", "/probespec", "/tracefs"} {
		pkg, err := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
			return os.Open(strings.TrimSpace(testenv.Run(t, dir, "env", "CGO_ENABLED=0", "go", "list", "-export", "-f", "{{.Export}}", path)))
		}).Import(module.Path + suffix)
		check(t, err)
		module.Packages = append(module.Packages, pkg)
	}
	return module
}

var (
	verbLine = regexp.MustCompile(`(?m)^  ([a-z]+)  +[A-Z]`)
	// The parts are the short name, the long name, the argument and the rest.
	flagLine     = regexp.MustCompile(`(?m)^  (-\w,|   ) (--[\w-]+)( \S+)?  +(.*)$`)
	defaultValue = regexp.MustCompile(`\(default [^)]*\)$`)
)

// flag is what a script depends on.
type flag struct {
	short, byDefault string
	hasArgument      bool
}

func flagsIn(help string) map[string]flag {
	flags := map[string]flag{}
	for _, m := range flagLine.FindAllStringSubmatch(help, -1) {
		flags[m[2]] = flag{strings.TrimSpace(m[1]), defaultValue.FindString(m[4]), m[3] != ""}
	}
	return flags
}

func TestFlags(t *testing.T) {
	t.Parallel()
	released, current := builds(t)
	total := 0
	for verbs := []string{""}; len(verbs) > 0; verbs = verbs[1:] {
		verb := verbs[0]
		was, is := succeed(t, released, "", verb+" --help"), succeed(t, current, "", verb+" --help")
		// An unknown verb gets its parent's help.
		if !strings.Contains(is, "Usage:\n  goprobe"+verb+" ") && !strings.Contains(is, "Usage:\n  goprobe"+verb+"\n") {
			t.Errorf("goprobe%s is gone", verb)
		}
		flags := flagsIn(is)
		for name, want := range flagsIn(was) {
			got, exists := flags[name]
			if want.short == "" {
				got.short = ""
			}
			if total++; !exists || got != want {
				t.Errorf("goprobe%s %s was %+v; it is %+v (exists: %t)", verb, name, want, got, exists)
			}
		}
		_, commands, _ := strings.Cut(was, "Available Commands:")
		for _, m := range verbLine.FindAllStringSubmatch(commands, -1) {
			verbs = append(verbs, verb+" "+m[1])
		}
	}
	if total < 100 {
		t.Errorf("only %d flags were found in the release's help", total)
	}
}
