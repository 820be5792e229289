//go:build manpages

// The tag keeps the Markdown and roff libraries out of the shipped binary.

package main

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
)

func init() { verbs = append(verbs, newManpagesCommand) }

func newManpagesCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "manpages DIR",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			root := cmd.Root()
			root.DisableAutoGenTag = true
			quoteMarkdown(root)
			header := &doc.GenManHeader{Section: "1", Source: "goprobe " + root.Version, Manual: "goprobe manual"}
			return doc.GenManTree(root, header, args[0])
		},
	}
}

// quoteMarkdown keeps help texts as they are: cobra reads them as Markdown, which
// would swallow the stars of 'main.(*T).M' and all of <fault>.
func quoteMarkdown(cmd *cobra.Command) {
	quoter := strings.NewReplacer(`\`, `\\`, "*", `\*`, "_", `\_`, "<", `\<`, "[", `\[`)
	paragraphs := strings.Split(cmd.Long, "\n\n")
	for i, p := range paragraphs {
		if strings.HasPrefix(p, "  ") || strings.Contains(p, "\n  ") {
			paragraphs[i] = "```\n" + p + "\n```"
		} else {
			paragraphs[i] = quoter.Replace(p)
		}
	}
	cmd.Long = strings.Join(paragraphs, "\n\n")
	for _, sub := range cmd.Commands() {
		quoteMarkdown(sub)
	}
}
