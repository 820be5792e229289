package main

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/goprobe/goprobe/internal/compile"
	"github.com/goprobe/goprobe/internal/text"
	"github.com/goprobe/goprobe/probespec"
)

func init() { verbs = append(verbs, newLinesCommand) }

func newLinesCommand() *cobra.Command {
	var flags binaryFlags
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "lines [flags] BINARY FUNC|FILE[:A[-B]]",
		Short: "Show source, with the lines that take a probe marked",
		Long: `Lines prints the source of a function or a file. Each line that takes a probe
starts with the POINT that means it. A and B count as a spec does: from the
declaration in a function, and from 1 in a file.`,
		Example: `  goprobe lines ./app parse
  goprobe lines ./app parse.c:120-160
  goprobe lines --json ./app parse | jq -r '.point // empty'`,
		Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			binary, err := flags.open(args[0])
			if err != nil {
				return err
			}
			defer binary.Close()
			excerpts, err := listLines(cmd, binary, args[1])
			if err != nil {
				return err
			}
			if asJSON {
				return printLinesJSON(cmd.OutOrStdout(), excerpts)
			}
			return printLines(cmd.OutOrStdout(), excerpts)
		},
	}
	flags.register(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object for each line")
	return cmd
}

// lineRange is :A, :A-B or, as perf has it too, :A+COUNT.
var lineRange = regexp.MustCompile(`:(\d{1,9})(?:([-+])(\d{1,9}))?$`)

// listLines returns the source that FUNC|FILE[:A[-B]] names.
func listLines(cmd *cobra.Command, binary *compile.Binary, query string) ([]compile.Excerpt, error) {
	first, last := 0, math.MaxInt32
	if m := lineRange.FindStringSubmatch(query); m != nil {
		query = strings.TrimSuffix(query, m[0])
		first, _ = strconv.Atoi(m[1]) // the pattern admits only numbers that fit
		switch n, _ := strconv.Atoi(m[3]); m[2] {
		case "-":
			last = n
		case "+":
			last = first + n - 1
		}
		if last < first {
			return nil, usageErrorf("the range %s ends before it starts", m[0][1:])
		}
	}
	spec, err := probespec.Parse(query)
	if err != nil {
		return nil, err
	}
	if spec.Point.Kind != probespec.AtEntry || spec.Point.Return || len(spec.Args) > 0 {
		return nil, spec.Errorf(probespec.Span{End: len(query)}, "lines takes a function or a source file, as FUNC or FILE[:A[-B]]")
	}
	excerpts, err := binary.Excerpts(spec, first, last)
	for _, e := range excerpts {
		if e.NoSource != nil {
			notef(cmd, "note: only the lines that take a probe are listed, without their text: %v", e.NoSource)
		} else if len(e.Lines) == 0 {
			notef(cmd, "note: %s has no lines in that range", query)
		}
	}
	return excerpts, err
}

func printLines(w io.Writer, excerpts []compile.Excerpt) error {
	out := bufio.NewWriter(w)
	for _, e := range excerpts {
		width := 0
		for _, l := range e.Lines {
			width = max(width, len(text.Escape(l.Point)))
		}
		for _, l := range e.Lines {
			line := fmt.Sprintf("%-*s %5d  %s", width, text.Escape(l.Point), l.Number, escapeSource(l.Text))
			fmt.Fprintln(out, strings.TrimRight(line, " "))
		}
	}
	return out.Flush()
}

// escapeSource makes a line safe for a terminal, and keeps its indentation.
func escapeSource(line string) string { return text.Escape(strings.ReplaceAll(line, "\t", "    ")) }

func printLinesJSON(w io.Writer, excerpts []compile.Excerpt) error {
	type listedLine struct {
		File  string   `json:"file"`
		Line  int      `json:"line"`
		Text  string   `json:"text"`
		Point string   `json:"point,omitempty"`
		Addrs []string `json:"addrs,omitempty"`
	}
	for _, e := range excerpts {
		for _, l := range e.Lines {
			line := listedLine{File: text.Escape(e.File), Line: l.Number, Text: escapeSource(l.Text), Point: text.Escape(l.Point)}
			for _, addr := range l.Addrs {
				line.Addrs = append(line.Addrs, fmt.Sprintf("%#x", addr))
			}
			if err := printJSON(w, line); err != nil {
				return err
			}
		}
	}
	return nil
}
