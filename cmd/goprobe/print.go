package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/goprobe/goprobe/internal/text"
	"github.com/goprobe/goprobe/internal/tracer"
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

// logTo prints messages as notef does.
func logTo(w io.Writer) tracer.Log {
	return func(level tracer.Level, message string) {
		if level == tracer.Note || level == tracer.Warning {
			message = string(level) + ": " + message
		}
		fmt.Fprintln(w, "goprobe: "+text.Escape(message))
	}
}

func printNotes(cmd *cobra.Command, notes []string) { logTo(cmd.ErrOrStderr()).Notes(notes) }
