package e2e

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/goprobe/goprobe/internal/testenv"
)

// toolchain makes a release the script's compiler: after "toolchain go1.21", that is what "go" runs.
func (s script) toolchain(names []string) {
	bin, err := os.MkdirTemp(s.Getenv("TMPDIR"), "toolchain")
	s.Check(err)
	for _, name := range names {
		plain := strings.TrimRight(name, "-.0123456789")
		s.Check(os.Symlink(testenv.Toolchain(s, name), filepath.Join(bin, plain)))
	}
	s.Setenv("PATH", bin+":"+s.Getenv("PATH"))
	// An old go rejects the settings and flags of a newer one.
	s.Setenv("GOENV", "off")
	s.Setenv("GOTOOLCHAIN", "local")
}
