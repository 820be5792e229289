package arch

import (
	"strings"
	"testing"

	"github.com/goprobe/goprobe/internal/ir"
)

func (p *program) amd64Text() *Text {
	text := amd64.NewText([]Code{p.text}, func(addr uint64) (uint64, bool) {
		for _, code := range p.funcs {
			if code.contains(addr) {
				return code.Addr, true
			}
		}
		return 0, false
	})
	text.Loaded = p.text.contains
	return text
}

func (p *program) advance(t *testing.T, sites ...ir.Site) []ir.Site {
	t.Helper()
	p.amd64Text().Advance(p.decode(t, amd64, "f"), sites)
	return sites
}

func scalar(x *ir.Expr, size int) []ir.Arg {
	return []ir.Arg{{Value: ir.Value{Kind: ir.Signed, Size: size, X: x}}}
}

func TestAdvance(t *testing.T) {
	di, sp := ir.Reg("di"), ir.Reg("sp")
	stack := func(n int64) *ir.Expr { return ir.Load(ir.Offset(sp, n), 8) }
	const far = ".fill 200,1,0x90;"
	for _, tt := range []struct {
		body, neighbour string
		args            []ir.Arg
		distance        uint64
		want            string // the rewritten value, or part of the reason to stay
	}{
		{"endbr64; push %rbp; pop %rbp; ret", "", scalar(di, 8), 4, "%di"},
		{"sub $24,%rsp; call g; ud2", "", scalar(stack(8), 8), 4, "load64((%sp + 32))"},
		{"mov %rdi,%rsi; xor %edi,%edi; jmp g", "", scalar(di, 8), 5, "%si"},
		{"mov %edi,%esi; xor %edi,%edi; jmp g", "", scalar(di, 4), 4, "%si"},
		{"add $8,%rdi; jmp g", "", scalar(ir.Load(di, 4), 4), 4, "load32((%di + -8))"},
		{"sub $8,%rsp; push %rbx; call g; jmp *%rax", "", scalar(di, 8), 4, "%di"},
		{"cmp $3,%edi; ja g; ret", "mov $0x07eb0000,%eax; ret", scalar(di, 8), 3, "%di"},
		{"push %rbp; pop %rbp; ret", "", scalar(di, 8), 0, "which the kernel emulates"},
		{"mov %edi,%esi; xor %edi,%edi; jmp g", "", scalar(di, 8), 0, "%di is read"},
		{"mov %al,%dil; jmp g", "", scalar(di, 8), 0, "%di is read"},
		{"mov %al,%bh; jmp g", "", scalar(ir.Reg("bx"), 8), 0, "%bx is read"},
		{"add $8,%rdi; jmp g", "", scalar(di, 8), 0, "%di is read"},
		{"test %edi,%edi; jmp g", "", scalar(ir.Reg("flags"), 8), 0, "%flags is read"},
		{"endbr64; jmp g", "", scalar(ir.Reg("ip"), 8), 0, "%ip is read"},
		{"sub $8,%rsp; call g", "", scalar(stack(0), 8), 0, "return address"},
		{"and $-32,%rsp; call g", "", scalar(stack(8), 8), 0, "%sp is read"},
		{"mov (%rdi),%eax; jmp g", "", nil, 0, "touches memory"},
		{"sub $24,%rsp; mov %fs:0x28,%rax; mov %rax,8(%rsp); call g", "", scalar(stack(8), 8), 18, "load64((%sp + 32))"},
		{"mov g(%rip),%eax; mov 8(%rsp),%rdx; jmp g", "", scalar(ir.Load(di, 4), 4), 11, "load32(%di)"},
		{"mov %edi,-8(%rsp); jmp g", "", scalar(ir.Load(di, 4), 4), 0, "the frame has been written"},
		{"mov %edi,-8(%rsp); jmp g", "", scalar(stack(-8), 8), 0, "the frame has been written"},
		{"mov %rdi,-4(%rsp); jmp g", "", nil, 0, "touches memory"},
		{"mov %edi,g(%rip); jmp g", "", nil, 0, "touches memory"},
		{"mov g+0x100000(%rip),%eax; jmp g", "", nil, 0, "touches memory"},
		{"mov %fs:(%rax),%eax; jmp g", "", nil, 0, "touches memory"},
		{"mov (%rsp,%rdi),%eax; jmp g", "", nil, 0, "touches memory"},
		{"movaps %xmm0,-24(%rsp); jmp g", "", nil, 0, "touches memory"},
		{"sub $4096,%rsp; orq $0,(%rsp); call g", "", nil, 0, "touches memory"},
		{"div %rsi; jmp g", "", nil, 0, "not tracked"},
		{"imul %rsi; jmp g", "", nil, 0, "not tracked"},
		{"mov %eax,%ds; jmp g", "", nil, 0, "not tracked"},
		{"lea 1(%rdi),%eax; ret", "", nil, 0, "leaves before"},
		{"endbr64; 1: dec %edi; jne 1b; ret", "", nil, 0, "goes into the skipped code"},
		{"endbr64; cmp $3,%edi; ja g; jmp *%rax", "", nil, 0, "is indirect"},
		{"endbr64; 9: push %rbx; ud2", "mov %rsi,%rdi; jmp 9f", nil, 0, "other code may enter"},
		{"endbr64; 9: push %rbx; ud2", "jne 9f;" + far, nil, 0, "other code may enter"},
	} {
		p := assemble(t, "g", "ret;"+tt.neighbour, "f", tt.body)
		entry := p.funcs["f"].Addr
		site := p.advance(t, ir.Site{Place: ir.Place{Addr: entry, Offset: 64}, Args: tt.args})[0]
		got := site.Placement
		if tt.distance > 0 {
			got = site.Args[0].Value.X.String()
		}
		if site.Addr != entry+tt.distance || site.Offset != 64+tt.distance || !strings.Contains(got, tt.want) {
			t.Errorf("%s: moved by %d with %q (%s), want %d with %q", tt.body, site.Addr-entry, got, site.Placement, tt.distance, tt.want)
		}
	}
}

func TestAdvanceReturnSites(t *testing.T) {
	returnSite := func(p *program, uretprobe bool) ir.Site {
		f := p.funcs["f"]
		site := ir.Site{
			Place: ir.Place{Addr: f.Addr}, Uretprobe: uretprobe,
			Args: scalar(ir.Apply(ir.OpXor, ir.Reg("di"), ir.Entry(ir.Reg("di"))), 8),
			Call: &ir.Call{Entry: ir.Place{Addr: f.Addr}, EntryFrame: ir.Reg("sp"), ReturnFrame: ir.Reg("sp")},
		}
		if !uretprobe {
			site.Addr += uint64(len(f.Bytes) - 1)
		}
		return site
	}

	p := assemble(t, "f", "sub $8,%rsp; mov %rdi,%rsi; xor %edi,%edi; call f; add $8,%rsp; ret")
	before := returnSite(p, false)
	after := p.advance(t, before)[0]
	if after.Addr != before.Addr || after.Call.Entry.Addr != before.Call.Entry.Addr+9 ||
		after.Call.EntryFrame.String() != "(%sp + 8)" || after.Args[0].Value.X.String() != "(%di ^ entry(%si))" {
		t.Errorf("on ret: %+v, %+v, %v", after, after.Call, after.Args[0].Value.X)
	}
	if site := p.advance(t, returnSite(p, true))[0]; site.Addr != p.funcs["f"].Addr {
		t.Errorf("a uretprobe moved past a change of the stack pointer: %s", site.Placement)
	}

	p = assemble(t, "f", "endbr64; push %rbx; pop %rbx; ret")
	if site := p.advance(t, returnSite(p, true))[0]; site.Addr != p.funcs["f"].Addr+4 || site.Call.Entry.Addr != site.Addr {
		t.Errorf("a uretprobe and its entry did not move together: %s", site.Placement)
	}
}
