package bpfgen

import "github.com/cilium/ebpf/asm"

// A call of the kernel's helper costs as much as some thirty steps, so the machine
// reads memory a line at a time, and keeps the lines. A line lies within one page,
// so it can be read exactly when any of its bytes can.
const (
	fillLabel = "gp_fill"

	lineBits = 8
	lineSize = 1 << lineBits
	lines    = 16
	// An entry has its line's number, the epoch in which it was read, and the
	// bytes. After those there is room for a number that reaches into the next line.
	entryLineAt  = 0
	entryEpochAt = 8
	entryBytesAt = 16
	entrySize    = 2 * lineSize
)

// cacheSize counts the entries, and then the epoch. A plan with no blocks has none.
func (c *Config) cacheSize() int { return min(c.Plan.BlockSize, 1) * (lines*entrySize + 8) }

func (c *Config) epochAt() int { return c.slotStart() + lines*entrySize }

// forget empties the cache, by starting another epoch.
func (e *emitter) forget() {
	if e.cacheSize() > 0 {
		e.emit(load(asm.R1, rRecord, e.epochAt()), asm.Add.Imm(asm.R1, 1), store(rRecord, e.epochAt(), asm.R1))
	}
}

// entry points dst, less slotStart, at the entry for the address in R9.
func (e *emitter) entry(dst asm.Register) {
	e.emit(asm.Mov.Reg(dst, asm.R9), asm.And.Imm(dst, (lines-1)*lineSize), asm.Mul.Imm(dst, entrySize/lineSize), asm.Add.Reg(dst, rRecord))
}

// readCached is readUser, through the cache.
func (e *emitter) readCached(size int, fault string) {
	missing, present, start := e.label("missing"), e.label("cached"), e.slotStart()
	e.emit(asm.Mov.Reg(asm.R9, asm.R0), asm.Add.Imm(asm.R0, int32(size-1)), asm.RSh.Imm(asm.R0, lineBits))
	e.entry(asm.R1)
	// A number that ends in the next line matches no entry at this place.
	e.emit(
		load(asm.R2, asm.R1, start+entryLineAt), asm.JNE.Reg(asm.R2, asm.R0, missing),
		load(asm.R2, asm.R1, start+entryEpochAt), load(asm.R3, rRecord, e.epochAt()), asm.JEq.Reg(asm.R2, asm.R3, present),
	)
	e.mark(missing)
	e.emit(load32(asm.R1, rRecord, slotAt), asm.Mov.Reg(asm.R2, asm.R9), asm.Mov.Imm(asm.R3, int32(size)), asm.Call.Label(fillLabel), asm.JNE.Imm32(asm.R0, 0, fault))
	e.entry(asm.R1)
	e.mark(present)
	e.emit(asm.And.Imm(asm.R9, lineSize-1), asm.Add.Reg(asm.R1, asm.R9), asm.LoadMem(asm.R0, asm.R1, int16(start+entryBytesAt), sizeOf(size)))
}

// fill is a function of a scratch slot's index, an address and a size. It returns
// 0 once those bytes are in the cache.
func (e *emitter) fill() {
	const rEntry, rSize = asm.R6, asm.R8
	failed, alone, read, start := e.label("unfilled"), e.label("straddles"), e.label("fill"), e.slotStart()
	e.mark(fillLabel)
	e.emit(asm.Mov.Reg(asm.R9, asm.R2), asm.Mov.Reg(rSize, asm.R3), asm.JGT.Imm(rSize, 8, failed))
	e.findScratch(failed)
	e.entry(rEntry)
	e.emit(
		asm.Mov.Imm(asm.R1, -1), store(rEntry, start+entryLineAt, asm.R1),
		asm.Mov.Reg(asm.R2, asm.R9), asm.And.Imm(asm.R2, lineSize-1), asm.Mov.Reg(asm.R1, asm.R2), asm.Add.Reg(asm.R1, rSize), asm.JGT.Imm(asm.R1, lineSize, alone),
		asm.And.Imm(asm.R9, -lineSize), asm.Mov.Imm(rSize, lineSize),
	)
	e.jump(read)
	e.mark(alone)
	e.emit(asm.Add.Reg(rEntry, asm.R2))
	e.mark(read)
	e.copyUser(failed, func() {
		e.address(asm.R1, rEntry, start+entryBytesAt)
		e.emit(asm.Mov.Reg(asm.R2, rSize))
	})
	done := e.label("filled")
	e.emit(
		asm.JNE.Imm(rSize, lineSize, done), asm.RSh.Imm(asm.R9, lineBits), store(rEntry, start+entryLineAt, asm.R9),
		load(asm.R1, rRecord, e.epochAt()), store(rEntry, start+entryEpochAt, asm.R1),
	)
	e.mark(done)
	e.emit(asm.Mov.Imm(asm.R0, 0), asm.Return())
	e.mark(failed)
	e.emit(asm.Mov.Imm(asm.R0, 1), asm.Return())
}
