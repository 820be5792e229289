package compile

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/goprobe/goprobe/internal/testenv"
	"github.com/goprobe/goprobe/probespec"
)

const fuzzSource = `
#include <sys/sdt.h>
volatile int counter;
static inline int small(int x) { return counter += x; }
int work(int n) { DTRACE_PROBE1(app, work, n); return n ? work(small(n) - 1) + 1 : 0; }
extern "C" void *choose() { return (void *)work; }
int pick(int) __attribute__((ifunc("choose")));
`

// FuzzCompile checks that a damaged file gives an error or sites in its code.
func FuzzCompile(f *testing.F) {
	for _, compiler := range []string{"g++ -O2", "clang++ -O0"} {
		path := testenv.Build(f, compiler+" -g -shared -fPIC -nostdlib -fuse-ld=lld", "lib.cc", fuzzSource)
		data, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
	path := filepath.Join(f.TempDir(), "lib.so")
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		file, err := os.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		b, err := Open(file, path, OpenOptions{Offline: true})
		if err != nil {
			return
		}
		defer b.Close()
		_, _ = b.Functions("")
		for _, text := range []string{"work n @counter", "*%return", "*%return $retval", "work:1 $vars", "small x", "work+1", "work:0", "lib.cc:4", "%work $arg1", "pick", "0x1400", "worm"} {
			spec, err := probespec.Parse(text)
			if err != nil {
				t.Fatal(err)
			}
			probes, _ := b.Compile(spec, Options{})
			for _, p := range probes {
				for _, s := range p.Sites {
					if !b.elf.IsCode(s.Addr) || s.Offset >= uint64(len(data)) {
						t.Errorf("%s: a site at %+v", text, s.Place)
					}
				}
			}
		}
	})
}
