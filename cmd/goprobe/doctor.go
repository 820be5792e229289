package main

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/goprobe/goprobe/internal/tracer/doctor"
)

func init() { verbs = append(verbs, newDoctorCommand) }

func newDoctorCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor [--json]",
		Short: "Report what this kernel and user can do",
		Long: `Doctor tries each kernel feature that goprobe uses, and gives the remedy for those
that fail. The exit status is 1 if add or trace cannot work at all.`,
		Example: `  sudo goprobe doctor
  goprobe doctor --json | jq -r 'select(.ok | not).remedy'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			results := doctor.Run()
			for _, r := range results {
				if err := printCheck(cmd.OutOrStdout(), r, asJSON); err != nil {
					return err
				}
			}
			if slices.ContainsFunc(results, func(r doctor.Result) bool { return r.Required && !r.OK }) {
				return errors.New("add or trace cannot work here until the checks marked FAIL pass")
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON object for each check")
	return cmd
}

func printCheck(w io.Writer, r doctor.Result, asJSON bool) error {
	if asJSON {
		return printJSON(w, r)
	}
	mark, detail := "ok", ""
	if !r.OK {
		mark, detail = "no", fmt.Sprintf("      %s: %s\n", r.Error, r.Remedy)
		if r.Required {
			mark = "FAIL"
		}
	}
	_, err := fmt.Fprintf(w, "%-5s %-18s %s\n%s", mark, r.Check, r.Enables, detail)
	return err
}
