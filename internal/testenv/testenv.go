// Package testenv gives tests their fixtures and their own corner of the
// running kernel. It shares no code with the product, so that it can judge it.
package testenv

import (
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"time"
)

// T is the part of testing.TB that the helpers use. Script tests implement it too.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// InVM reports whether the test runs in a throw-away QEMU guest, where it may
// change the machine as a whole.
func InVM() bool { return os.Getenv("GOPROBE_TEST_VM") != "" }

// Name returns a name that no other test uses, valid for a group, an event,
// a stream or a file.
func Name() string { return "t" + strings.ToLower(rand.Text()[:9]) }

// patience only bounds how long a failing test hangs: no passing test waits for it.
const patience = 2 * time.Minute

// Eventually polls until done returns true, and fails if it never does.
func Eventually(t T, what string, done func() bool) {
	t.Helper()
	if err := poll(done); err != nil {
		t.Fatalf("waiting for %s: %v", what, err)
	}
}

func poll(done func() bool) error {
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; !done(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Now().After(deadline) {
			return fmt.Errorf("gave up after %v", patience)
		}
		time.Sleep(pause)
	}
	return nil
}

func check(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}
