package arch

import (
	"fmt"
	"strings"
	"testing"

	"github.com/goprobe/goprobe/internal/ir"
)

func TestAnticipate(t *testing.T) {
	const far = ".fill 200,1,0x90;"
	for _, tt := range []struct {
		body, neighbour string
		want            string // each jump's offset and the result there, or part of the reason to stay
	}{
		{"je g; mov $5,%eax; ret", "", "0:5"},
		{"push %rbx; je g; mov %rbx,%rax; pop %rbx; ret", "", "1:%bx"},
		{"push %rbx; je g; pop %rax; ret", "", "1:load64(%sp)"},
		{"je 1f; xor %eax,%eax; 1: ret", "", "0:0 0:%ax"},
		{"jmp 1f;" + far + "call g; ud2; jmp g; 1: ret", "", "0:%ax"},
		{"mov $5,%eax; ret", "", "no jump comes before it"},
		{"je 1f; call g; 1: ret", "", "it follows the call"},
		{"je g; mov (%rdi),%edx; ret", "", "touches memory"},
		{"je g; mov %eax,-8(%rsp); ret", "", "touches memory"},
		{"je g; div %rsi; ret", "", "not tracked"},
		{"je g; leave; ret", "", "not tracked"},
		{"je g; mov %rbp,%rsp; ret", "", "stack pointer is not known"},
		{"je g; sete %al; ret", "", "%ax is read"},
		{"je g; mov $1,%ah; ret", "", "%ax is read"},
		{"je g; mov g(%rip),%eax; ret", "", "%ax is read"},
		{"push %rbx; mov %rsp,%rdi; call g; je g; pop %rax; ret", "", "%ax is read"},
		{"1: dec %edi; jne 1b; ret", "", "is in a loop"},
		{"js 1f; jmp *%rax; 1: ret", "", "is indirect"},
		{"jrcxz 1f; ud2; jmp g; 1: ret", "", "takes no cheap probe"},
		{"je g; 9: ret", "jmp 9f", "other code may enter"},
		{"je g; 9: ret", "jne 9f;" + far, "other code may enter"},
		{"jmp 1f; inc %eax; 1: ret", "", "other code may enter"},
		{"je 1f; js 1f; jo 1f; jp 1f; jmp g; 1: ret", "", "too many probed jumps"},
	} {
		p := assemble(t, "g", "ret;"+tt.neighbour, "f", tt.body)
		code := p.funcs["f"]
		site := ir.Site{
			Place: ir.Place{Addr: code.Addr + uint64(len(code.Bytes)) - 1}, Args: scalar(ir.Reg("ax"), 8),
			Call: &ir.Call{ReturnFrame: ir.Reg("sp")},
		}
		var got []string
		for _, s := range p.amd64Text().Anticipator(p.decode(t, amd64, "f"), func(uint64) bool { return false }).Move(site) {
			if s.Addr == site.Addr {
				got = append(got, s.Placement)
			} else {
				got = append(got, fmt.Sprintf("%d:%v", s.Addr-code.Addr, s.Args[0].Value.X))
			}
		}
		if !strings.Contains(strings.Join(got, " "), tt.want) {
			t.Errorf("%s: got %q, want %q", tt.body, got, tt.want)
		}
	}
}
