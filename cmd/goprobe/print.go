package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/goprobe/goprobe/internal/text"
)

// printEach prints a line for each item.
func printEach[T any](w io.Writer, items []T, line func(T) string) error {
	out := bufio.NewWriter(w)
	for _, item := range items {
		fmt.Fprintln(out, line(item))
	}
	return out.Flush()
}

// printJSON prints each item as a line of JSON.
func printJSON[T any](w io.Writer, items ...T) error {
	out := json.NewEncoder(w)
	out.SetEscapeHTML(false)
	for _, item := range items {
		if err := out.Encode(item); err != nil {
			return err
		}
	}
	return nil
}

// notef prints one escaped line on stderr, under the program's name.
func notef(cmd *cobra.Command, format string, args ...any) {
	cmd.PrintErrln("goprobe: " + text.Escape(fmt.Sprintf(format, args...)))
}

// printNotes prints each distinct note once, as a glob's matches share many.
func printNotes(cmd *cobra.Command, notes []string) {
	seen := map[string]bool{}
	for _, note := range notes {
		if !seen[note] {
			notef(cmd, "note: %s", note)
		}
		seen[note] = true
	}
}
