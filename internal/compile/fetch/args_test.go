package fetch

import (
	"fmt"
	"strings"
	"testing"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/arch"
	"github.com/goprobe/goprobe/internal/binary/binarytest"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/testenv"
	"github.com/goprobe/goprobe/probespec"
)

func parse(t *testing.T, values string) *probespec.Spec {
	t.Helper()
	spec, err := probespec.Parse("f " + values)
	if err != nil {
		t.Fatal(err)
	}
	return spec
}

func TestNames(t *testing.T) {
	for values, want := range map[string]string{
		"p->len s.cap a[3] *q &r @main.count ns::v": "len cap a q r count v",
		"a->len b->len":                      "a_len b_len",
		"len a->len":                         "len a_len",
		"len=x a->len":                       "len a_len",
		"x @entry(x) *x &x":                  "x entry_x deref_x addr_x",
		"a[0] a[1] @s @s+8":                  "a_0 a_1 s s_8",
		"x x:u8":                             "x x_2",
		"%di +0(%si) $arg1":                  "arg1_2 arg2 arg1",
		"$retval $latency $delta(cpu-clock)": "retval latency cpu_clock",
		"t.0":                                "t",
	} {
		var items []item
		for _, arg := range parse(t, values).Args {
			items = append(items, item{Arg: arg})
		}
		if got := strings.Join(nameItems(items), " "); got != want {
			t.Errorf("%s: the names are %q, want %q", values, got, want)
		}
	}
}

func TestUSDTOperands(t *testing.T) {
	b := openBinary(t, testenv.Build(t, "gcc -g", "app.c", "int table[4]; int main(void) { return 0; }"))
	table := fmt.Sprintf("addr(%#x)", b.ELF.Lookup("table")[0].Addr+8)
	for _, c := range []struct {
		arch          ir.Arch
		operand, want string
	}{
		{ir.AMD64, "-4@%edi", "signed4 %di"},
		{ir.AMD64, "1@%ah", "unsigned1 ((%ax << 48) >> 56)"},
		{ir.AMD64, "-8@$-5", "signed8 -5"},
		{ir.AMD64, "2@-20(%rbp)", "unsigned2 load16((%bp + -20))"},
		{ir.AMD64, "8f@8(%rdi,%rsi,4)", "float8 load64(((%di + 8) + (%si * 4)))"},
		{ir.AMD64, "4@8+table(%rip)", "unsigned4 load32(" + table + ")"},
		{ir.AMD64, "4@table+8(,%rax,4)", "unsigned4 load32((" + table + " + (%ax * 4)))"},
		{ir.AMD64, "8@%fs:-16", "unsigned8 load64((thread_pointer + -16))"},
		{ir.AMD64, "%rdx", "hex8 %dx"},
		{ir.AMD64, "8f@%xmm0", ""},
		{ir.AMD64, "4@missing(%rip)", ""},
		{ir.AMD64, "4@16(%rip)", ""},
		{ir.AMD64, "16@(%rax)", ""},
		{ir.AMD64, "4@", ""},
		{ir.I386, "4@table@GOTOFF+8(%ebx)", "unsigned4 load32(" + table + ")"},
		{ir.I386, "8@%eax", ""},
		{ir.ARM64, "-4@x1", "signed4 %x1"},
		{ir.ARM64, "-4@-7", "signed4 -7"},
		{ir.ARM64, "8@xzr", "unsigned8 0"},
		{ir.ARM64, "8@[sp, 24]", "unsigned8 load64((%sp + 24))"},
		{ir.ARM64, "4@[x0, w1, sxtw 2]", "unsigned4 load32((%x0 + (((%x1 << 32) s>> 32) << 2)))"},
		{ir.ARM64, "4@[x0, #:lo12:table+8]", "unsigned4 load32(" + table + ")"},
		{ir.ARM64, "8@d0", ""},
	} {
		b.Arch = arch.For(c.arch)
		got := ""
		args, _, err := b.Args(parse(t, "$arg2"), []Site{{USDT: &elfsym.USDT{Args: "4@[x9, 1] " + c.operand}}})
		if err == nil {
			v := args[0][0].Value
			got = fmt.Sprint(v.Kind, v.Size, " ", v.X)
		}
		if got != c.want {
			t.Errorf("%s on %s is %q (%v), want %q", c.operand, c.arch, got, err, c.want)
		}
	}
}

func openBinary(t *testing.T, path string) *Binary { return &Binary{File: binarytest.Open(t, path)} }
