package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/goprobe/goprobe/internal/text"
	"github.com/goprobe/goprobe/internal/tracer/stream"
)

func init() { verbs = append(verbs, newStreamCommand) }

func newStreamCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stream",
		Short: "List and remove shared streams",
		Example: `  goprobe stream list
  goprobe stream rm web
  goprobe stream gc`,
	}
	cmd.AddCommand(newStreamListCommand(), &cobra.Command{
		Use:     "rm NAME...",
		Short:   "End streams; their readers print what they have and exit",
		Example: "  goprobe stream rm web",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, names []string) error {
			var err error
			for _, name := range names {
				err = errors.Join(err, stream.Remove(name))
			}
			return asUsage(err)
		},
	}, &cobra.Command{
		Use:     "gc",
		Short:   "Reclaim what killed readers and creators left behind",
		Example: "  goprobe stream gc",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			done, err := stream.Collect()
			return errors.Join(err, printEach(cmd.OutOrStdout(), done, text.Escape))
		},
	})
	return cmd
}

func newStreamListCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "Show each stream's probes, readers, memory and totals",
		Example: `  goprobe stream list
  goprobe stream list --json | jq 'select(.dangling > 0).name'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			all, err := stream.List()
			if !asJSON {
				return errors.Join(err, printEach(cmd.OutOrStdout(), all, describeStatus))
			}
			return errors.Join(err, printJSON(cmd.OutOrStdout(), all...))
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON, one object a line")
	return cmd
}

func describeStatus(s stream.Status) string {
	memory, backlog := byteSize(s.Memory), byteSize(s.Backlog)
	return fmt.Sprintf("%s\t%s\tkeep=%t readers=%d dangling=%d memory=%s hits=%d lost=%d backlog=%s overflow=%d",
		s.Name, text.Escape(strings.Join(s.Probes, ",")), s.Keep, s.Readers, s.Dangling, &memory, s.Hits, s.Lost, &backlog, s.Overflow)
}
