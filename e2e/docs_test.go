package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/goprobe/goprobe/internal/testenv"
)

// TestDocs runs the worked examples of each page. Pages take turns, since they
// use default event names.
func TestDocs(t *testing.T) {
	t.Parallel()
	testenv.Tracefs(t)
	root, bin := testenv.Root(t), installGoprobe(t)
	for _, page := range pages(t) {
		t.Run(filepath.Base(page), func(t *testing.T) {
			text, err := os.ReadFile(page)
			if err != nil {
				t.Fatal(err)
			}
			dir := t.TempDir()
			t.Cleanup(func() { removeEvents(t, filepath.Join(bin, "goprobe"), dir+"/") })
			runPage(t, parsePage(string(text)), dir, "ROOT="+root, "PATH="+bin+":"+os.Getenv("PATH"))
		})
	}
}

func pages(t *testing.T) []string {
	var all []string
	for _, pattern := range []string{"README.md", "docs/*.md", "docs/*/*.md"} {
		found, err := filepath.Glob(filepath.Join(testenv.Root(t), pattern))
		if len(found) == 0 {
			t.Fatalf("no page matches %s: %v", pattern, err)
		}
		all = append(all, found...)
	}
	return all
}

var (
	link        = regexp.MustCompile(`\]\(([\w./-]*)(?:#([\w-]+))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\w -]`)
)

func TestLinks(t *testing.T) {
	read := func(path string) string {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Error(err)
		}
		return string(text)
	}
	for _, page := range pages(t) {
		for _, m := range link.FindAllStringSubmatch(read(page), -1) {
			target := page
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(page), m[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if m[2] != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(read(target), -1), func(h []string) bool {
				return strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-") == m[2]
			}) {
				t.Errorf("%s: %s has no heading #%s", page, target, m[2])
			}
		}
	}
}

// step saves a file, or else runs a command.
type step struct {
	line          int
	file, command string
	text          []string // the file's lines, or those expected of the command
}

var (
	setupLine = regexp.MustCompile(`^<!-- setup: (.*) -->$`)
	sudoWord  = regexp.MustCompile(`\bsudo `)
	exitsNote = regexp.MustCompile(`# exits (\d+)$`)
)

func parsePage(page string) []*step {
	var steps []*step
	var fence []string // the words that opened the current block
	for i, line := range strings.Split(page, "\n") {
		switch {
		case strings.HasPrefix(line, "```") && fence != nil:
			fence = nil
		case strings.HasPrefix(line, "```"):
			if fence = strings.Fields(line); len(fence) == 2 {
				steps = append(steps, &step{line: i + 1, file: fence[1]})
			}
		case fence == nil:
			if m := setupLine.FindStringSubmatch(line); m != nil {
				steps = append(steps, &step{line: i + 1, command: m[1]})
			}
		case fence[0] == "```console" && strings.HasPrefix(line, "$ "):
			steps = append(steps, &step{line: i + 1, command: line[2:]})
		case len(steps) > 0 && (fence[0] == "```console" || len(fence) == 2):
			if last := steps[len(steps)-1]; strings.HasSuffix(last.command, `\`) {
				last.command += "\n" + line
			} else {
				last.text = append(last.text, line)
			}
		}
	}
	return steps
}

// runPage gives all the commands to one shell, so that cd, variables and jobs last.
func runPage(t *testing.T, steps []*step, dir string, env ...string) {
	logs := t.TempDir()
	cmd := exec.Command("bash", "-s")
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	shell := testenv.Start(t, cmd, filepath.Join(logs, "shell"))
	for _, s := range steps {
		if s.file != "" {
			save(t, filepath.Join(dir, s.file), strings.Join(s.text, "\n")+"\n")
			continue
		}
		id := strconv.Itoa(s.line)
		log := filepath.Join(logs, id)
		input := "{ " + sudoWord.ReplaceAllString(s.command, "") + "\n} </dev/null &>'" + log + "'; echo " + id + " $?\n"
		if _, err := shell.Stdin.Write([]byte(input)); err != nil {
			t.Fatal(err)
		}
		testenv.Await(t, shell, shell.Stdout, "^"+id+` \d+\n`, 1)
		words := strings.Fields(load(t, shell.Stdout))
		s.check(t, words[len(words)-1], load(t, log))
	}
}

func (s *step) check(t *testing.T, status, output string) {
	want := "0"
	if m := exitsNote.FindStringSubmatch(s.command); m != nil {
		want = m[1]
	}
	if status != want {
		t.Errorf("line %d: %s\nexit status %s, want %s:\n%s", s.line, s.command, status, want, output)
	} else if line, ok := missingLine(s.text, output); ok {
		t.Errorf("line %d: %s\nno line %q at its place in:\n%s", s.line, s.command, line, output)
	}
}

// varying matches what differs from run to run.
var varying = regexp.MustCompile(`\d\d:\d\d:\d\d\.\d+ |\b\d+/\d+\b|0x[0-9a-f]+|"time": ?"[^"]*"|"(ns|pid|tid|cpu)": ?\d+`)

// missingLine returns the first wanted line that output does not have, in order.
func missingLine(want []string, output string) (string, bool) {
	normal := func(line string) string {
		return strings.Join(strings.Fields(varying.ReplaceAllString(line, "?")), " ")
	}
	got := strings.Split(output, "\n")
	for _, line := range want {
		if trimmed := strings.TrimSpace(line); trimmed == "" || trimmed == "..." {
			continue
		}
		re := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(normal(line)), `\.\.\.`, ".*") + "$")
		for len(got) > 0 && !re.MatchString(normal(got[0])) {
			got = got[1:]
		}
		if len(got) == 0 {
			return line, true
		}
		got = got[1:]
	}
	return "", false
}

func TestDocsNoticeWrongOutput(t *testing.T) {
	const output = "goprobe: tracing\n09:00:00.000001 app 7/8 probe_app:f p=0x10 n=41\ngoprobe: 1 hits, 0 lost\n"
	for want, wrong := range map[string]bool{
		"14:03:07.120394 app 4711/4711 probe_app:f p=0x7f00 n=41": false,
		"14:03:07.120394 app 4711/4711 probe_app:f p=0x7f00 n=42": true,
		"... n=41\n...\ngoprobe: 1 hits, 0 lost":                  false,
		"goprobe: 1 hits, 0 lost\n... n=41":                       true,
		"... n=41\n... n=41":                                      true,
		"... n=4":                                                 true,
	} {
		steps := parsePage("```console\n$ true\n" + want + "\n```\n")
		if _, missing := missingLine(steps[0].text, output); missing != wrong {
			t.Errorf("%q: missing = %v, want %v", want, missing, wrong)
		}
	}
}

func save(t *testing.T, path, text string) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

func load(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
