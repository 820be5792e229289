package tracefs

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var listedLines = map[string]Definition{
	"p:g/e /bin/app:0x0000000000001139\n": {Group: "g", Event: "e", Path: "/bin/app", Offset: 0x1139},
	"r:g-1/e /a:b(c)/app:0x10(0x4020) r=$retval s=+0(@+-16):string[2] b=%di:b4@0/32": {
		Group: "g-1", Event: "e", Return: true, Path: "/a:b(c)/app", Offset: 16, Semaphore: 0x4020,
		Args: []Arg{{"r", "$retval", ""}, {"s", "+0(@+-16)", "string[2]"}, {"b", "%di", "b4@0/32"}},
	},
}

func TestParseDefinition(t *testing.T) {
	for line, want := range listedLines {
		got, err := ParseDefinition(line)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%q: %v\n%s", line, err, diff)
		}
	}
	for _, line := range []string{"", "p:g/e", "x:g/e /a:0x1", "p:e /a:0x1", "p:../e /a:0x1", "p:g/e /a", "p:g/e /a:0x1(2", "p:g/e /a:0x1 %di"} {
		if d, err := ParseDefinition(line); err == nil {
			t.Errorf("%q parsed as %v", line, d)
		}
	}
}

func TestValidateKeepsToOneLine(t *testing.T) {
	for _, evil := range []string{"a\n-:g/e", "a b", "a#", "\u00e0", "\x1b", ""} {
		for _, d := range []Definition{
			{Group: evil, Event: "e"},
			{Group: "g", Event: evil},
			{Group: "g", Event: "e", Args: []Arg{{Name: evil, Fetch: "%di"}}},
			{Group: "g", Event: "e", Args: []Arg{{Name: "a", Fetch: evil}}},
			{Group: "g", Event: "e", Args: []Arg{{Name: "a", Fetch: "%di", Type: evil + "\n"}}},
		} {
			if d.Validate() == nil {
				t.Errorf("%q is valid", d)
			}
		}
		if evil != "" && PlainPath("/tmp/"+evil) {
			t.Errorf("%q is a plain path", evil)
		}
	}
}

func FuzzParseDefinition(f *testing.F) {
	for line := range listedLines {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		d, err := ParseDefinition(line)
		if err != nil || d.Validate() != nil || !PlainPath(d.Path) {
			return
		}
		text := d.String()
		if strings.ContainsAny(text, "\n\t\r#\x00") || len(strings.Split(text, " ")) != 2+len(d.Args) {
			t.Fatalf("%q is valid, but not one line of %d words", text, 2+len(d.Args))
		}
		again, err := ParseDefinition(text)
		if diff := cmp.Diff(d, again); err != nil || diff != "" {
			t.Fatalf("%q: %v\n%s", text, err, diff)
		}
	})
}
