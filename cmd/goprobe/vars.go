package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/goprobe/goprobe/internal/compile"
	"github.com/goprobe/goprobe/internal/compile/fetch"
	"github.com/goprobe/goprobe/internal/text"
	"github.com/goprobe/goprobe/probespec"
)

func init() { verbs = append(verbs, newVarsCommand) }

func newVarsCommand() *cobra.Command {
	var flags binaryFlags
	var asJSON, globals bool
	cmd := &cobra.Command{
		Use:   "vars [flags] BINARY POINT",
		Short: "List what can be read at a point",
		Long: `Vars lists the values that a spec can name at a point: the name, the type, and
where the value lives there. One that cannot be read has the cause in <>. If the
point has several sites, a comment line starts the list of each.

Any of them can be part of an expression, such as buf[:n], len(s), (a - b) or
((struct req *)ctx)->path, in a spec, in --where or in --by.`,
		Example: `  goprobe vars ./app parse
  goprobe vars --globals ./app parse.c:120
  goprobe vars --json ./app parse%return | jq -r 'select(.readable).name'`,
		Args: cobra.MinimumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			binary, err := flags.open(args[0])
			if err != nil {
				return err
			}
			defer binary.Close()
			sites, err := listVars(binary, strings.Join(args[1:], " "), globals)
			if err != nil {
				return err
			}
			if _, err := binary.Debug(); err != nil && sites[0].USDT == nil {
				notef(cmd, "note: %s: %v, so there are no variables; --globals lists its data symbols", binary.Name(), err)
			}
			if asJSON {
				return printVarsJSON(cmd.OutOrStdout(), sites)
			}
			return printVars(cmd.OutOrStdout(), sites)
		},
	}
	flags.register(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object for each value at each site")
	cmd.Flags().BoolVar(&globals, "globals", false, "also list the globals of the point's source file")
	return cmd
}

// siteVars is what can be read at one site of a point.
type siteVars struct {
	fetch.Site
	Vars []fetch.Variable
}

// label names the function that the site is in.
func (s *siteVars) label() string {
	switch {
	case s.Func == nil:
		return cmp.Or(s.Symbol, fmt.Sprintf("%#x", s.Addr))
	case s.Func.Inlined():
		return s.Func.Name + " inlined in " + s.Func.Outermost().Name
	default:
		return s.Func.Name
	}
}

// listVars returns what can be read at each site of a point.
func listVars(binary *compile.Binary, point string, globals bool) ([]siteVars, error) {
	spec, err := probespec.Parse(point)
	if err != nil {
		return nil, err
	}
	if len(spec.Args) > 0 {
		return nil, spec.Errorf(spec.Args[0].Span, "give a point alone, without values")
	}
	sites, err := binary.Sites(spec, compile.Options{})
	if err != nil {
		return nil, err
	}
	list := make([]siteVars, len(sites))
	for i, site := range sites {
		site.Func = binary.Values().Function(site)
		list[i] = siteVars{site, binary.Values().Variables(site, globals)}
	}
	return list, nil
}

func printVars(w io.Writer, sites []siteVars) error {
	out := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, site := range sites {
		if len(sites) > 1 {
			fmt.Fprintf(out, "# %s at %#x\n", text.Escape(site.label()), site.Addr)
		}
		for _, v := range site.Vars {
			if !v.Readable {
				v.Where = "<" + v.Where + ">"
			}
			fmt.Fprintf(out, "%s\t%s\t%s\n", text.Escape(v.Name), text.Escape(v.Type), text.Escape(v.Where))
		}
	}
	return out.Flush()
}

func printVarsJSON(w io.Writer, sites []siteVars) error {
	type listedVar struct {
		Name     string      `json:"name"`
		Type     string      `json:"type"`
		Kind     fetch.Class `json:"kind"`
		Where    string      `json:"where"`
		Readable bool        `json:"readable"`
		Func     string      `json:"func"`
		Addr     string      `json:"addr"`
	}
	for _, site := range sites {
		for _, v := range site.Vars {
			err := printJSON(w, listedVar{
				Name: text.Escape(v.Name), Type: text.Escape(v.Type), Kind: v.Class, Where: text.Escape(v.Where),
				Readable: v.Readable, Func: text.Escape(site.label()), Addr: fmt.Sprintf("%#x", site.Addr),
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}
