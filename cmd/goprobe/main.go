// Goprobe defines and traces probes in user programs, and prints the values
// that the programs hold. See "goprobe help".
package main

import (
	"os"

	"github.com/goprobe/goprobe/internal/tracer/fdlimit"
)

func main() { os.Exit(run(os.Args[1:])) }

// run carries out one command line and returns the exit status.
func run(args []string) int {
	root := newRootCommand()
	if err := fdlimit.Check(); err != nil {
		return report(root, err)
	}
	root.SetArgs(args)
	cmd, err := root.ExecuteC()
	return report(cmd, err)
}
