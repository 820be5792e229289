package release

import (
	"fmt"
	"strings"
	"testing"

	"github.com/goprobe/goprobe/internal/testenv"
)

// stored are specs whose probes use every kind of value between them.
var stored = map[string]struct {
	// event must fit in tracefs too.
	event, stream string
	// filters reach the kinds of comparison. Each keeps a hit, and is another filter than the rest.
	filters []string
}{
	"c": {
		"serve u->id u->name u->role path n served *u",
		"-e 'serve *u path n' -e 'serve%return $retval $latency u->id' -e 'shapes *all wide label=\\\"x\" $comm' --max-string 8",
		[]string{
			`n > 1`, `2 <= n && !(path ~ "/h*")`, `u.role == ADMIN || retval & 1`, `path != "/home"`, `u.id < n`,
			`all.ratio < 2.5 && all.grid[1][0] == 4`, `latency < 100s`, `label == "x" && all.letter == "q"`,
		},
	},
	"cpp": {"shop::Cart::add item price this->total", "'shop::Cart::add item *this'", []string{`item == "tea"`, `this.colour == Green`}},
	"go": {
		"main.(*Server).Handle path ids s.Name",
		"'main.(*Server).Handle%return path ids *s n=$retval1 err=$retval2 $goid'",
		[]string{`err != nil`, `err == "*errors.errorString"`, `ids[1] == 5`},
	},
	"rust": {"app::find name", "-e 'app::find%return name ids $retval' -e 'app::draw *shape'", []string{`retval == None`, `retval != None && name ~ "ann"`, `shape.Rect.Rect.w == 2`}},
}

func TestStored(t *testing.T) {
	t.Parallel()
	released, current := builds(t)
	for language, c := range stored {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			dir, _ := fixture(t, language)
			b := both{t, released, current, dir}
			b.event(c.event)
			b.stream(c.stream, c.stream+" --max-string 77", c.stream+" --backlog 64K", c.stream+" --where '"+c.filters[0]+"'")
			for i, filter := range c.filters {
				other := c.filters[(i+1)%len(c.filters)]
				b.stream(c.stream+" --where '"+filter+"'", c.stream, c.stream+" --where '"+other+"'")
			}
			if language == "c" {
				b.stream("'serve n' --stack --counter task-clock", "'serve n' --stack", "'serve path' --stack --counter task-clock")
			}
		})
	}
}

// both runs the two builds in a fixture's folder.
type both struct {
	t                      *testing.T
	released, current, dir string
}

// same runs a command with each build, and compares what they print.
func (b both) same(args string) {
	was := succeed(b.t, b.released, b.dir, args)
	if was == "" {
		b.t.Fatalf("%s: the release printed nothing", args)
	}
	compareOutput(b.t, args, was, succeed(b.t, b.current, b.dir, args))
}

// event has the release define an event, and the current build use and remove it.
func (b both) event(spec string) {
	group := testenv.Group(b.t)
	add := fmt.Sprintf("add ./app '%s:e=%s'", group, spec)
	succeed(b.t, b.released, b.dir, add)
	b.t.Cleanup(func() { run(b.t, b.released, b.dir, "del "+group+":e") })
	b.same("list --json " + group + ":e")
	b.same("trace --json " + group + ":e -- ./app")
	b.same("stat --json " + group + ":e -- ./app")
	b.same(add)
	succeed(b.t, b.current, b.dir, "del "+group+":e")
	if left := testenv.Events(b.t, group); len(left) > 0 {
		b.t.Errorf("del left %v", left)
	}
}

// stream has the release keep a stream, and the current build read it, both by
// name and by repeating the creator's command. It must refuse the other targets.
func (b both) stream(target string, others ...string) {
	name := testenv.Name()
	share := "trace --share " + name + " --keep ./app "
	succeed(b.t, b.released, b.dir, share+target+" --detach")
	b.t.Cleanup(func() { run(b.t, b.released, b.dir, "stream rm "+name) })

	// The hits wait in the backlog, which a reader empties however soon it stops.
	read := func(goprobe, command string) string {
		testenv.Run(b.t, b.dir, "./app")
		return succeed(b.t, goprobe, b.dir, command+" --json -d 1ms --buffer 64K")
	}
	was := read(b.released, "trace --join "+name)
	if was == "" {
		b.t.Fatalf("%s: the release printed nothing", target)
	}
	compareOutput(b.t, "--join, for "+target, was, read(b.current, "trace --join "+name))
	compareOutput(b.t, "--share, for "+target, was, read(b.current, share+target))
	for _, other := range others {
		if r := run(b.t, b.current, b.dir, share+other+" --detach"); r.status != 1 || !strings.Contains(r.stderr, "already exists") {
			b.t.Errorf("the stream of %s was taken for that of %s: %+v", target, other, r)
		}
	}

	status := func(goprobe string) string {
		// Another test's stream may be one that this build cannot read.
		for line := range strings.Lines(run(b.t, goprobe, b.dir, "stream list --json").stdout) {
			if strings.Contains(line, name) {
				return line
			}
		}
		return ""
	}
	compareOutput(b.t, "stream list", status(b.released), status(b.current))
	succeed(b.t, b.current, b.dir, "stream rm "+name)
	if left := status(b.released); left != "" {
		b.t.Errorf("stream rm left %s", left)
	}
}
