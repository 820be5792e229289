package main

import (
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/goprobe/goprobe/internal/compile/fetch"
)

// registerExtent adds the flags that say how much of a value is shown.
func (f *binaryFlags) registerExtent(cmd *cobra.Command) {
	bounded := func(name, usage string, least, most int, set func(int)) {
		cmd.Flags().Func(name, usage, func(text string) error {
			n, err := strconv.Atoi(text)
			if err != nil || n < least || n > most {
				return fmt.Errorf("it must be from %d to %d", least, most)
			}
			set(n)
			return nil
		})
	}
	bounded("depth", "show values by their meaning, and follow `N` levels of pointers", 0, fetch.MaxDepth, func(n int) { f.extent.Deep, f.extent.Depth = true, n })
	bounded("max-items", "show at most `N` elements of each container (default 64)", 1, fetch.MaxItems, func(n int) { f.extent.MaxItems = n })
}

func (f *specFlags) registerFloats(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.options.Floats, "floats", false, "read the floats in vector registers for $params and the like too, at a cost to each hit")
}
