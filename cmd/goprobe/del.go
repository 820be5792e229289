package main

import (
	"bufio"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/goprobe/goprobe/internal/text"
	"github.com/goprobe/goprobe/internal/tracer/registry"
)

func init() { verbs = append(verbs, newDelCommand) }

func newDelCommand() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:   "del [flags] PATTERN... | -",
		Short: "Remove events",
		Long: `Del removes events and prints their names. With -, it reads names from stdin.

A PATTERN is GROUP:EVENT or EVENT, and either part may be a glob. Another tool's
event goes only if it is named in full, or with --all. A goprobe trace that is
running carries on.`,
		Example: `  goprobe del probe_app:main
  goprobe del 'probe_app:*'
  goprobe list | grep parse | goprobe del -`,
		RunE: func(cmd *cobra.Command, patterns []string) error {
			if len(patterns) == 0 {
				return usageErrorf("name the events to remove, as in: goprobe del probe_app:main")
			}
			if slices.Contains(patterns, "-") {
				names, err := readEventNames(cmd)
				if err != nil {
					return err
				}
				patterns = append(slices.DeleteFunc(patterns, func(p string) bool { return p == "-" }), names...)
			}
			removed, err := registry.Remove(patterns, all)
			return errors.Join(err, printEach(cmd.OutOrStdout(), removed, text.Escape))
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "let a glob match other tools' events too")
	return cmd
}

// readEventNames returns the first word of each line of stdin, which suits the
// output of both add and list. There must be at least one.
func readEventNames(cmd *cobra.Command) ([]string, error) {
	var names []string
	lines := bufio.NewScanner(cmd.InOrStdin())
	for lines.Scan() {
		if words := strings.Fields(strings.TrimPrefix(lines.Text(), "\ufeff")); len(words) > 0 {
			names = append(names, words[0])
		}
	}
	if err := lines.Err(); err != nil {
		return nil, fmt.Errorf("reading event names from stdin: %w", err)
	}
	if len(names) == 0 {
		return nil, errors.New("stdin names no event")
	}
	return names, nil
}
