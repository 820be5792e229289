package main

import (
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/goprobe/goprobe/internal/text"
)

// version is set for releases by -ldflags '-X main.version=...'.
var version string

// verbs makes the subcommands. Each verb's file adds its own.
var verbs []func() *cobra.Command

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "goprobe",
		Short: "Probe user programs and print the values that they hold",
		Long: `goprobe puts probes on the functions and lines of C, C++, Go and Rust programs,
and reports the values that they hold there. A value is right, or it is marked
unreadable, or the probe is refused with the cause.`,
		Example: `  goprobe trace ./app 'handle req->path' -- ./app
  goprobe add ./app main var=@counter
  goprobe funcs ./app 'parse*'`,
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("goprobe {{.Version}}\n")
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return usageError{err} })
	for _, newVerb := range verbs {
		root.AddCommand(newVerb())
	}
	addCompletions(root)
	markUsageErrors(root)
	return root
}

// markUsageErrors makes whatever cobra finds wrong with the operands and flags
// of cmd and its subcommands a usage error.
func markUsageErrors(cmd *cobra.Command) {
	check := cmd.Args
	switch {
	case !cmd.Runnable():
		// Left alone, cobra prints the help and succeeds on an unknown verb.
		check = unknownVerb
		cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	case check == nil:
		check = cobra.ArbitraryArgs
	}
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		for _, err := range []error{check(cmd, args), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups()} {
			if err != nil {
				return usageError{err}
			}
		}
		return nil
	}
	for _, sub := range cmd.Commands() {
		markUsageErrors(sub)
	}
}

func unknownVerb(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	var names []string
	for _, sub := range cmd.Commands() {
		names = append(names, sub.Name())
	}
	if near := text.Suggest(args[0], names); len(near) > 0 {
		return fmt.Errorf("unknown verb %q; did you mean %s?", args[0], strings.Join(near, " or "))
	}
	return fmt.Errorf("unknown verb %q", args[0])
}

func buildVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
