package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/text"
	"github.com/goprobe/goprobe/internal/tracer/registry"
)

func init() { verbs = append(verbs, newListCommand) }

func newListCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "list [flags] [PATTERN...]",
		Short: "List the defined uprobe events, whoever made them",
		Long: `List prints each event's name, binary and spec, separated by tabs.

A PATTERN is GROUP:EVENT or EVENT, and either part may be a glob. For another
tool's event, the spec is worked out from the file that is now at its path.`,
		Example: `  goprobe list
  goprobe list 'probe_app:*'
  goprobe list --json | jq -r .event`,
		RunE: func(cmd *cobra.Command, patterns []string) error {
			events, err := registry.List(patterns)
			switch {
			case err != nil:
				return err
			case asJSON:
				return printEventsJSON(cmd.OutOrStdout(), events)
			}
			return printEach(cmd.OutOrStdout(), events, func(e registry.Event) string {
				return text.Escape(e.Probe.Name()) + "\t" + text.Escape(e.Probe.Binary.Path) + "\t" + text.Escape(e.Probe.Spec)
			})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON object for each event")
	return cmd
}

type listedEvent struct {
	Event  string       `json:"event"`
	Binary string       `json:"binary"`
	Spec   string       `json:"spec"`
	Return bool         `json:"return"`
	Sites  []listedSite `json:"sites"`
	Args   []listedArg  `json:"args"`
}

type listedSite struct {
	Offset uint64 `json:"offset"`
	Func   string `json:"func"`
	File   string `json:"file"`
	Line   int    `json:"line"`
}

type listedArg struct {
	Name  string `json:"name"`
	Fetch string `json:"fetch"`
	Type  string `json:"type"`
}

func printEventsJSON(w io.Writer, events []registry.Event) error {
	for _, e := range events {
		if err := printJSON(w, listed(&e.Probe)); err != nil {
			return err
		}
	}
	return nil
}

// listed escapes what encoding/json would pass to a terminal or mangle.
func listed(p *ir.Probe) listedEvent {
	e := listedEvent{
		Event: text.Escape(p.Name()), Binary: text.Escape(p.Binary.Path), Spec: text.Escape(p.Spec),
		Return: p.Return, Args: []listedArg{},
	}
	for _, site := range p.Sites {
		e.Sites = append(e.Sites, listedSite{site.Offset, text.Escape(site.Func), text.Escape(site.File), site.Line})
		for _, arg := range site.Args {
			entry := listedArg{text.Escape(arg.Name), text.Escape(arg.Source), text.Escape(specType(&arg.Value))}
			if i := slices.IndexFunc(e.Args, func(a listedArg) bool { return a.Name == entry.Name }); i >= 0 {
				e.Args[i].Type = cmp.Or(e.Args[i].Type, entry.Type)
			} else {
				e.Args = append(e.Args, entry)
			}
		}
	}
	return e
}

// specType returns the TYPE that a spec would give v, or else the source's name
// for it. It is empty for an unavailable value of unknown type.
func specType(v *ir.Value) string {
	letters := map[ir.Kind]string{ir.Signed: "s", ir.Unsigned: "u", ir.Hex: "x", ir.Float: "f"}
	switch {
	case letters[v.Kind] != "":
		return fmt.Sprint(letters[v.Kind], v.Size*8)
	case v.IsString() || v.Kind == ir.Label:
		return "string"
	case v.Kind == ir.List && v.Len == nil && v.Parts() > 0:
		return fmt.Sprintf("%s[%d]", specType(v.Part(0)), v.Parts())
	case v.Kind == ir.Char || v.Kind == ir.Bool || v.TypeName == "" && v.Kind != ir.Unavailable:
		return string(v.Kind)
	default:
		return v.TypeName
	}
}
