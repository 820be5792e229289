// Package binarytest opens binaries for tests.
package binarytest

import (
	"os"
	"testing"

	"github.com/goprobe/goprobe/internal/binary"
)

// Open opens the file at path until the test ends.
func Open(t testing.TB, path string) *binary.File {
	t.Helper()
	handle, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = handle.Close() })
	f, err := binary.Open(handle, path, binary.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = f.Close() })
	return f
}
