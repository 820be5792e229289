package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/goprobe/goprobe/internal/compile"
	"github.com/goprobe/goprobe/internal/text"
)

func init() { verbs = append(verbs, newFuncsCommand) }

func newFuncsCommand() *cobra.Command {
	var flags binaryFlags
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "funcs [flags] BINARY [PATTERN]",
		Short: "List the functions and USDT probes of a binary",
		Long: `Funcs prints what can be probed by name, one a line, each as a spec writes it.
That includes functions that were only ever inlined, and %provider:name for USDT.

PATTERN is a name or a glob.`,
		Example: `  goprobe funcs ./app 'parse*'
  goprobe funcs ./server 'net/http.(*conn).*'
  goprobe funcs python3 '%*'
  goprobe funcs --json libc 'str*' | jq -r 'select(.kind == "ifunc") | .name'`,
		Args: cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			binary, err := flags.open(args[0])
			if err != nil {
				return err
			}
			defer binary.Close()
			pattern := ""
			if len(args) > 1 {
				pattern = args[1]
			}
			functions, err := binary.Functions(pattern)
			if err != nil {
				return err
			}
			if len(functions) == 0 && binary.ELF().Stripped() {
				notef(cmd, "note: %s is stripped; install its debug symbols, or use --debug-dir", args[0])
			}
			if asJSON {
				return printFunctionsJSON(cmd.OutOrStdout(), functions)
			}
			return printEach(cmd.OutOrStdout(), functions, func(f compile.Function) string { return text.Escape(f.Name) })
		},
	}
	flags.register(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON object for each, with its kind, address and source line")
	return cmd
}

type listedFunction struct {
	Name    string       `json:"name"`
	Kind    compile.Kind `json:"kind"`
	Symbol  string       `json:"symbol,omitempty"`
	Addr    string       `json:"addr"`
	File    string       `json:"file,omitempty"`
	Line    int          `json:"line,omitempty"`
	Inlined int          `json:"inlined,omitempty"`
	Args    string       `json:"args,omitempty"`
}

func printFunctionsJSON(w io.Writer, functions []compile.Function) error {
	for _, f := range functions {
		if err := printJSON(w, listedFunction{
			Name: text.Escape(f.Name), Kind: f.Kind, Symbol: text.Escape(f.Symbol), Addr: fmt.Sprintf("%#x", f.Addr),
			File: text.Escape(f.File), Line: f.Line, Inlined: f.Inlined, Args: text.Escape(f.Args),
		}); err != nil {
			return err
		}
	}
	return nil
}
