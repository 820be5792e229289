// The Go twin of loop.c, with the same arguments. It has one thread.
package main

import (
	"log"
	"os"
	"strconv"
	"time"
)

//go:noinline
func leaf(a int) int { return a }

//go:noinline
func work(a, b int) int { return leaf(a) + b }

//go:noinline
func fallible(a int) (int, error) { return a, nil }

//go:noinline
func checked(a, b int) (int, error) {
	n, err := fallible(a)
	if err != nil {
		return 0, err
	}
	return n + b, nil
}

func main() {
	timed := os.Args[1] == "main.checked"
	calls, _ := strconv.Atoi(os.Args[2])
	start := time.Now()
	for i := range calls {
		if timed {
			_, _ = checked(i, 7)
		} else {
			work(i, 7)
		}
	}
	took := strconv.FormatInt(time.Since(start).Nanoseconds(), 10)
	if err := os.WriteFile(os.Args[4], []byte(took), 0o644); err != nil {
		log.Fatal(err)
	}
}
