// The Go twin of loop.c, with the same arguments. It has one function and one thread.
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

func main() {
	calls, _ := strconv.Atoi(os.Args[2])
	start := time.Now()
	for i := range calls {
		work(i, 7)
	}
	took := strconv.FormatInt(time.Since(start).Nanoseconds(), 10)
	if err := os.WriteFile(os.Args[4], []byte(took), 0o644); err != nil {
		log.Fatal(err)
	}
}
