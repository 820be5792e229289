package goprobe_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/goprobe/goprobe"
	"github.com/goprobe/goprobe/internal/testenv"
)

const valuesSource = `
struct item { signed char small; unsigned big; _Bool on; float half; enum { OFF = -1, ON } mode, other; short ids[3]; const char *name, *bad; };
__attribute__((noipa)) int show(struct item *item, int n) { return n; }
int main(void) {
	struct item item = {-3, 4000000000, 1, 0.5, OFF, 9, {4, 5, 6}, "a long name", (char *)8};
	for (int n = 0; n < 1000; n++) show(&item, n), item.ids[2]++;
}`

// answers lists what each method gives, if that is not zero.
func answers(v goprobe.Value) string {
	text := fmt.Sprintf("%s bool=%t int=%d uint=%d float=%g string=%s len=%d truncated=%t index=%s field=%s err=%v ",
		v.Kind(), v.Bool(), v.Int(), v.Uint(), v.Float(), v.String(), v.Len(), v.Truncated(), v.Index(0).Kind(), v.Field("on").Kind(), v.Err())
	for _, name := range strings.Fields("bool int uint float string len truncated index field err") {
		for _, zero := range []string{"", "0", "false", "<nil>"} {
			text = strings.Replace(text, " "+name+"="+zero+" ", " ", 1)
		}
	}
	return strings.TrimSpace(text)
}

func TestValues(t *testing.T) {
	app := testenv.Build(t, "gcc -g", "app.c", valuesSource)
	ctx, cancel := context.WithCancel(t.Context())
	s, err := goprobe.Trace(ctx, app, []string{"show%return *item n $latency"}, goprobe.TraceOptions{MaxString: 6})
	check(t, err)
	defer s.Close()
	testenv.Run(t, ".", app)
	cancel()

	var first *goprobe.Hit
	var n int64
	for hit, err := range s.Hits() {
		check(t, err)
		if n == 0 {
			first = hit.Clone()
		}
		var last int64
		allocations := testing.AllocsPerRun(1, func() { last = hit.Value("item").Field("ids").Index(2).Int() })
		if got := hit.Value("n").Int(); got != n || last != 6+n || allocations > 0 && n == 0 {
			t.Fatalf("hit %d has n=%d and ids[2]=%d, with %v allocations", n, got, last, allocations)
		}
		n++
	}
	if n != 1000 {
		t.Fatalf("there were %d hits", n)
	}

	item := first.Value("item")
	for i, c := range []struct {
		value goprobe.Value
		want  string
	}{
		{item, "struct field=bool"},
		{item.Field("small"), "int int=-3"},
		{item.Field("big"), "uint uint=4000000000"},
		{item.Field("on"), "bool bool=true"},
		{item.Field("half"), "float float=0.5"},
		{item.Field("mode"), "enum int=-1 uint=18446744073709551615 string=OFF"},
		{item.Field("other"), "enum int=9 uint=9"},
		{item.Field("ids"), "list len=3 index=int"},
		{item.Field("ids").Index(2), "int int=6"},
		{item.Field("name"), "string string=a long len=6 truncated=true"},
		{item.Field("bad"), "err=fault"},
		{item.Field("ids").Index(3), "err=no such value"},
		{item.Field("ids").Index(-1), "err=no such value"},
		{item.Field("absent"), "err=no such value"},
		{first.Value("absent"), "err=no such value"},
		{goprobe.Value{}, "err=no such value"},
	} {
		if got := answers(c.value); got != c.want {
			t.Errorf("value %d gives %q, want %q", i, got, c.want)
		}
	}
	if latency := first.Value("latency"); latency.Kind() != goprobe.Duration || latency.Int() <= 0 || latency.Uint() != uint64(latency.Int()) {
		t.Errorf("the latency gives %q", answers(latency))
	}
}
