package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/goprobe/goprobe/internal/binary/locate"
	"github.com/goprobe/goprobe/internal/compile"
	"github.com/goprobe/goprobe/internal/text"
	"github.com/goprobe/goprobe/internal/tracer/registry"
)

// addCompletions teaches the shell the operands of each verb. A completion that
// fails offers nothing: the verb itself reports the cause.
func addCompletions(root *cobra.Command) {
	byVerb := map[string]cobra.CompletionFunc{
		"add": completeSpec, "explain": completeSpec,
		"trace": completeTarget, "stat": completeTarget,
		"funcs": completePoint, "vars": completePoint, "lines": completePoint,
		"list": completeEvent, "del": completeEvent,
		"read": completeRead, "watch": completeWatch, "calls": completeCalls,
	}
	for _, verb := range root.Commands() {
		if complete := byVerb[verb.Name()]; complete != nil {
			verb.ValidArgsFunction = complete
		}
	}
}

func completeEvent(_ *cobra.Command, _ []string, word string) ([]string, cobra.ShellCompDirective) {
	events, _ := registry.List(nil)
	var names []string
	for _, e := range events {
		names = append(names, e.Probe.Name())
	}
	return offer(names, word)
}

// completeTarget completes BINARY SPEC or event names, up to the COMMAND.
func completeTarget(cmd *cobra.Command, args []string, word string) ([]string, cobra.ShellCompDirective) {
	// cobra parses the line once with a -- of its own at the end.
	if dash := cmd.ArgsLenAtDash(); dash >= 0 && dash < len(args) {
		return nil, cobra.ShellCompDirectiveDefault
	}
	first := append(slices.Clone(args), word)[0]
	if len(args) > 0 && !isEventPattern(first) {
		return completeSpec(cmd, args, word)
	}
	events, _ := completeEvent(cmd, args, word)
	if len(args) > 0 {
		return events, cobra.ShellCompDirectiveNoFileComp
	}
	if word == "" {
		events = nil // any offer would hide the files
	}
	return events, cobra.ShellCompDirectiveDefault
}

// completeCalls completes BINARY SPEC, up to the COMMAND.
func completeCalls(cmd *cobra.Command, args []string, word string) ([]string, cobra.ShellCompDirective) {
	if dash := cmd.ArgsLenAtDash(); dash >= 0 && dash < len(args) {
		return nil, cobra.ShellCompDirectiveDefault
	}
	return completeSpec(cmd, args, word)
}

// completeCallee completes the GLOB of a flag with the BINARY's functions.
func completeCallee(cmd *cobra.Command, args []string, word string) ([]string, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return completeSpec(cmd, args[:1], word)
}

func completePoint(cmd *cobra.Command, args []string, word string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 1 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return completeSpec(cmd, args, word)
}

// completeSpec completes BINARY, then a function, then the values there.
func completeSpec(cmd *cobra.Command, args []string, word string) ([]string, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	binary, err := openQuietly(cmd, args[0])
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	defer binary.Close()
	// What comes before an = is a name of the user's own.
	label := word[:strings.IndexByte(word, '=')+1]
	partial := word[len(label):]
	var names []string
	if len(args) == 1 {
		names = functionNames(binary, partial)
	} else {
		names = binary.Values().SymbolNames(partial)
		sites, _ := listVars(binary, args[1], partial != "")
		for _, site := range sites {
			names = append(names, binary.Values().Completions(site.Site, site.Vars, partial)...)
		}
	}
	for i := range names {
		names[i] = label + names[i]
	}
	return offer(names, word)
}

// completeWatch completes BINARY VALUE, up to the COMMAND.
func completeWatch(cmd *cobra.Command, args []string, word string) ([]string, cobra.ShellCompDirective) {
	if len(args) != 1 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	return completeGlobal(cmd, args[0], word)
}

func completeRead(cmd *cobra.Command, _ []string, word string) ([]string, cobra.ShellCompDirective) {
	name, _ := cmd.Flags().GetString("in")
	if name == "" {
		name = "/proc/" + cmd.Flag("pid").Value.String() + "/exe"
	}
	return completeGlobal(cmd, name, word)
}

func completeGlobal(cmd *cobra.Command, name, word string) ([]string, cobra.ShellCompDirective) {
	binary, err := openQuietly(cmd, name)
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	defer binary.Close()
	return offer(binary.Values().GlobalCompletions(word), word)
}

func functionNames(binary *compile.Binary, prefix string) []string {
	// A name may hold what a glob takes for its own, as main.(*T).M does.
	functions, _ := binary.Functions(prefix[:strings.IndexAny(prefix+"*", `*?[\`)] + "*")
	var names []string
	for _, f := range functions {
		names = append(names, f.Name)
	}
	return names
}

// openQuietly opens a BINARY by the flags so far, and downloads nothing.
func openQuietly(cmd *cobra.Command, name string) (*compile.Binary, error) {
	pid, _ := cmd.Flags().GetInt("pid")
	dirs, _ := cmd.Flags().GetStringArray("debug-dir")
	types, _ := cmd.Flags().GetStringArray("types")
	found, err := locate.Find(name, pid)
	if err != nil {
		return nil, err
	}
	return compile.Open(found.File, found.Path, compile.OpenOptions{DebugDirs: dirs, Types: types, Root: found.Root, Offline: true})
}

// offer returns the names that continue word, but for any unfit for a terminal.
func offer(names []string, word string) ([]string, cobra.ShellCompDirective) {
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, word) || text.Escape(name) != name })
	slices.Sort(names)
	return slices.Compact(names), cobra.ShellCompDirectiveNoFileComp
}
