package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/goprobe/goprobe/internal/testenv"
)

var (
	verbsSection    = regexp.MustCompile(`\nAvailable Commands:\n((?:  .*\n)+)`)
	examplesSection = regexp.MustCompile(`(?s)\nExamples:\n(.*?)(\n\n\S|$)`)
)

func TestEveryVerbHasExamples(t *testing.T) {
	goprobe := testenv.Goprobe(t)
	queue := []string{""}
	for i := 0; i < len(queue); i++ {
		verb := queue[i]
		help := testenv.Run(t, "", goprobe, append(strings.Fields(verb), "--help")...)
		if m := examplesSection.FindStringSubmatch(help); m == nil || !strings.Contains(m[1], "goprobe"+verb) {
			t.Errorf("'goprobe%s --help' has no example of itself", verb)
		}
		if m := verbsSection.FindStringSubmatch(help); m != nil {
			for line := range strings.Lines(m[1]) {
				// Cobra writes these two, and their help.
				if name := strings.Fields(line)[0]; name != "help" && name != "completion" {
					queue = append(queue, verb+" "+name)
				}
			}
		}
	}
	if !slices.Contains(queue, " stream gc") {
		t.Errorf("found only the verbs %q", queue)
	}
}
