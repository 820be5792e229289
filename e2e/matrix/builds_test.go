package matrix

import (
	"slices"
	"strings"

	"github.com/goprobe/goprobe/internal/testenv"
)

// A build is one cell of the matrix.
type build struct {
	language *Language
	// toolchain is a name that scripts/toolchain.sh knows.
	toolchain, arch, variant string
	env, flags               []string
}

func (b build) name() string { return b.toolchain + "/" + b.arch + "/" + b.variant }

func (b build) optimised() bool { return b.variant != "debug" && !strings.HasPrefix(b.variant, "O0") }

// quick and wide name the builds that run short of the whole matrix.
var (
	quick = []string{
		"gcc/amd64/O2", "gcc/386/O0", "clang-14/amd64/O2-lld", "g++/amd64/O0", "clang++-14/amd64/O2",
		"go1.26/amd64/opt", "go1.26/amd64/debug", "rustc/amd64/O0", "rustc/amd64/O3", "go1.26/amd64/nested",
	}
	wide = []string{
		"clang-19/amd64/O2", "clang++-19/amd64/O0-lld", "go1.18/amd64/opt", "go1.21/amd64/opt", "rustc-1.63/amd64/O3",
		"g++/amd64/nested", "clang++-14/amd64/nested-libc++", "go1.21/amd64/nested", "rustc/amd64/nested",
		// These meet the compilers' faults that goprobe detects from the code.
		"g++/amd64/O2", "g++/amd64/O2-lld", "gcc/386/O2-lld", "clang++-14/386/O2", "clang++-14/amd64/O0-hooks", "clang++-14/amd64/Os-dwarf4",
	}
)

func (b build) reach() testenv.Reach {
	switch {
	case slices.Contains(quick, b.name()):
		return testenv.Installed
	case slices.Contains(wide, b.name()):
		return testenv.Wide
	}
	return testenv.Whole
}

// A variant is a way to build, on the machines that it lists.
type variant struct{ name, arches, flags string }

const (
	everywhere   = "amd64 386 arm64"
	goReleases   = "go1.18 go1.19 go1.20 go1.21 go1.22 go1.23 go1.24 go1.25 go1.26"
	rustReleases = "rustc-1.63 rustc-1.75 rustc"
)

var (
	cVariants = []variant{
		{"O0", everywhere, "-O0"},
		{"O2", everywhere, "-O2"},
		{"O0-lld", "amd64", "-O0 -fuse-ld=lld"},
		{"O2-lld", "amd64 386", "-O2 -fuse-ld=lld"},
		{"O0-hooks", "amd64", "-O0 -pg"},
		{"O1-hardened", "amd64", "-O1 -fstack-protector-all -fstack-clash-protection -fcf-protection -fno-omit-frame-pointer"},
		{"Os-dwarf4", "amd64", "-Os -gdwarf-4 -no-pie"},
	}
	goVariants = []variant{
		{"debug", everywhere, ""},
		{"opt", everywhere, ""},
	}
	rustVariants = []variant{
		{"O0", "amd64 arm64", "-Copt-level=0"},
		{"O3", "amd64 arm64", "-Copt-level=3"},
		{"O0-lld", "amd64", "-Copt-level=0 -Clink-arg=-fuse-ld=lld"},
		{"O3-lld", "amd64", "-Copt-level=3 -Clink-arg=-fuse-ld=lld"},
	}
)

func allBuilds() []build {
	var all []build
	add := func(l *Language, toolchains string, variants []variant, finish func(*build)) {
		for toolchain := range strings.FieldsSeq(toolchains) {
			for _, v := range variants {
				for arch := range strings.FieldsSeq(v.arches) {
					b := build{language: l, toolchain: toolchain, arch: arch, variant: v.name, flags: strings.Fields(v.flags)}
					finish(&b)
					all = append(all, b)
				}
			}
		}
	}
	add(C, "gcc clang-14 clang-19", cVariants, finishC)
	add(CPP, "g++ clang++-14 clang++-19", cVariants, finishC)
	add(Go, goReleases, goVariants, finishGo)
	add(Go, "go1.26", []variant{{"opt-ld", "amd64", "bfd"}, {"opt-lld", "amd64", "lld"}}, func(b *build) {
		b.flags = []string{"-buildmode=pie", "-ldflags=-linkmode=external -extldflags=-fuse-ld=" + b.flags[0]}
		finishGo(b)
		b.env = append(b.env, "CGO_ENABLED=1")
	})
	add(Rust, rustReleases, rustVariants, finishRust)
	add(NestedCPP, "g++ clang++-14 clang++-19", []variant{{"nested", everywhere, ""}}, finishC)
	add(NestedCPP, "clang++-14", []variant{{"nested-libc++", "amd64", "-stdlib=libc++"}}, finishC)
	add(NestedGo, goReleases, []variant{{"nested", everywhere, ""}}, finishGo)
	add(NestedRust, rustReleases, []variant{{"nested", "amd64", ""}}, finishRust)
	return slices.DeleteFunc(all, func(b build) bool { return b.language == Rust && b.arch == "arm64" && b.toolchain != rustForARM })
}

func finishC(b *build) {
	b.flags = append(b.flags, "-g", "-w")
	if b.language.file == CPP.file {
		b.flags = append(b.flags, "-std=c++17")
	}
	if b.arch == "386" {
		b.flags = append(b.flags, "-m32", "-idirafter", "/usr/include/x86_64-linux-gnu") // The kernel's headers serve both.
	}
	if strings.HasPrefix(b.toolchain, "clang++") {
		b.flags = append(b.flags, "-fstandalone-debug") // Or std::string has no members.
	}
}

func finishGo(b *build) {
	if b.variant == "debug" {
		b.flags = []string{"-gcflags=-N -l"}
	}
	b.flags = append([]string{"build"}, b.flags...)
	b.env = []string{"GOARCH=" + b.arch, "CGO_ENABLED=0", "GOENV=off", "GOFLAGS=", "GOTOOLCHAIN=local"}
}

// rustForARM stands in for the machine's rustc, which seldom has arm64's standard library.
const rustForARM = "rustc-1.94-arm64"

func finishRust(b *build) {
	if b.arch == "arm64" && b.toolchain == "rustc" {
		b.toolchain = rustForARM
	}
	// Recent releases use lld unless told otherwise. The last such flag counts.
	b.flags = append([]string{"-g", "--edition=2021", "-Clink-arg=-fuse-ld=bfd"}, b.flags...)
}
