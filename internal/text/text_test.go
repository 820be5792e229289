package text

import (
	"os/exec"
	"strings"
	"testing"
)

func TestEscape(t *testing.T) {
	for s, want := range map[string]string{
		`a "b" \n é`:             `a "b" \n é`,
		"\x1b[1m\n\t\x7f":        `\x1b[1m\n\t\x7f`,
		"\xff\u009b\u202e\ufffd": `\xff\u009b\u202e` + "\ufffd",
	} {
		if got := Escape(s); got != want || Escape(got) != got {
			t.Errorf("Escape(%q) = %s, want %s", s, got, want)
		}
	}
}

func TestShellQuote(t *testing.T) {
	for _, s := range []string{"", "./app", "a b", "it's $x", "*", "~"} {
		out, err := exec.CommandContext(t.Context(), "sh", "-c", "printf '<%s>' "+ShellQuote(s)).Output()
		if err != nil || string(out) != "<"+s+">" {
			t.Errorf("the shell reads %s as %s, %v", ShellQuote(s), out, err)
		}
	}
}

func TestSuggest(t *testing.T) {
	names := strings.Fields("counter counters main Main2 x y list")
	for word, want := range map[string]string{"countr": "counter", "mian": "main", "MAIN": "main", "z": "", "unlike": ""} {
		if got := strings.Join(Suggest(word, names), " "); got != want {
			t.Errorf("Suggest(%s) = %q, want %q", word, got, want)
		}
	}
}
