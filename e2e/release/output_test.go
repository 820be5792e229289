package release

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/goprobe/goprobe/internal/testenv"
)

// TestOutput runs both builds on testdata/LANGUAGE.txtar. Its first part has a
// command a line, and its files are the fixture:
//
//	$ COMMAND    builds ./app
//	VERB ARG...  must print the same JSON and, for a trace with no filter, text
//	! VERB ...   must fail with the same status
//
// trace and stat get "./app" as their BINARY and COMMAND, and others as BINARY.
func TestOutput(t *testing.T) {
	t.Parallel()
	released, current := builds(t)
	for _, language := range []string{"c", "cpp", "go", "rust"} {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			dir, cases := fixture(t, language)
			for _, line := range cases {
				t.Run(line, func(t *testing.T) {
					t.Parallel()
					compareCase(t, released, current, dir, line)
				})
			}
		})
	}
}

// fixture builds a language's program, and returns its folder and its cases.
func fixture(t *testing.T, language string) (dir string, cases []string) {
	archive, err := txtar.ParseFile(filepath.Join("testdata", language+".txtar"))
	check(t, err)
	dir = t.TempDir()
	check(t, txtar.Write(archive, dir))
	for _, line := range strings.Split(string(archive.Comment), "\n") {
		if command, ok := strings.CutPrefix(line, "$ "); ok {
			testenv.Run(t, dir, "bash", "-c", command)
		} else if line != "" && line[0] != '#' {
			cases = append(cases, line)
		}
	}
	return dir, cases
}

func compareCase(t *testing.T, released, current, dir, line string) {
	line, refused := strings.CutPrefix(line, "! ")
	verb, args, _ := strings.Cut(line, " ")
	forms := []string{" --json"}
	switch {
	case verb == "add":
		forms = []string{" --dry-run", " --dry-run --json"}
	case verb == "trace" && !refused && !strings.Contains(args, "--where") && !strings.Contains(args, "--stack"):
		forms = []string{" --json -- ./app", " -- ./app"}
	case verb == "trace" || verb == "stat":
		forms = []string{" --json -- ./app"}
	}
	if verb == "trace" {
		args += " --buffer 1M" // the default takes a while to clear
	}
	for _, form := range forms {
		command := verb + " ./app " + args + form
		was, is := run(t, released, dir, command), run(t, current, dir, command)
		if refused != (was.status != 0) || !refused && was.stdout+unreadableHits.FindString(was.stderr) == "" {
			t.Fatalf("%s shows nothing: the release gave %+v", command, was)
		}
		if is.status != was.status {
			t.Fatalf("%s: status %d, was %d\n%s", command, is.status, was.status, is.stderr)
		}
		compareOutput(t, command, was.stdout, is.stdout)
		for _, total := range []*regexp.Regexp{unreadableHits, totals} {
			if was, is := total.FindString(was.stderr), total.FindString(is.stderr); is != was {
				t.Errorf("%s: stderr has %q, and had %q", command, is, was)
			}
		}
	}
}

var (
	totals         = regexp.MustCompile(`\d+ hits, \d+ lost\n\z`)
	unreadableHits = regexp.MustCompile(`\d+ hits had an unreadable value`)
	// volatile matches what differs from run to run, after what stays in $1.
	volatile = regexp.MustCompile(`(?m)()0x[0-9a-f]{10,12}\b|()^\d\d:\d\d:\d\d\.\d{6} app \d+/\d+|("time":)"[-\dT:.]{29}Z"|` +
		`("(?:ns|pid|tid|cpu|latency|min|mean|p50|p99|max|task-clock)":|\blatency=|\btask-clock=)[\d.]+[mun]?s?|("buckets":)\[[^]]*]`)
)

// compareOutput compares line by line. An object may gain keys, as may the
// frames of its stack, but the values and their marks must stay as they were.
func compareOutput(t *testing.T, what, was, is string) {
	t.Helper()
	want, got := steadyLines(was), steadyLines(is)
	for i := range min(len(want), len(got)) {
		if extends(json.RawMessage(want[i]), json.RawMessage(got[i])) {
			got[i] = want[i]
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-released +current):\n%s", what, diff)
	}
}

func steadyLines(output string) []string {
	return strings.Split(volatile.ReplaceAllString(output, "${1}${2}${3}${4}${5}0"), "\n")
}

func extends(was, is json.RawMessage) bool {
	var wasList, isList []json.RawMessage
	if json.Unmarshal(was, &wasList) == nil && json.Unmarshal(is, &isList) == nil && wasList != nil && isList != nil {
		return slices.EqualFunc(wasList, isList, extends)
	}
	var wasObject, isObject map[string]json.RawMessage
	if json.Unmarshal(was, &wasObject) != nil || json.Unmarshal(is, &isObject) != nil || wasObject == nil {
		return string(was) == string(is)
	}
	for _, key := range []string{"args", "key", "errors", "truncated"} {
		if string(wasObject[key]) != string(isObject[key]) {
			return false
		}
	}
	for key, value := range wasObject {
		if !extends(value, isObject[key]) {
			return false
		}
	}
	return true
}
