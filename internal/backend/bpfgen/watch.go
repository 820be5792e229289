package bpfgen

import (
	"structs"
	"sync/atomic"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"

	"github.com/goprobe/goprobe/internal/ir"
)

// The maps of a watchpoint.
const (
	// WatchMap holds the Watched.
	WatchMap = "gp_watch"
	// BirthsMap queues the threads that began without the watchpoint (u32).
	BirthsMap = "gp_births"
	// writeMap holds what each CPU's latest hit found.
	writeMap = "gp_write"
)

// Watched is the memory that a watchpoint's programs and their owner both map.
type Watched struct {
	_ structs.HostLayout
	// Addr is watched, and Bias is where the variable's file was loaded.
	Addr, Bias atomic.Uint64
	// Token is in the sig_data of the watchpoint's perf events.
	Token atomic.Uint64
	// Spoiled is set when a thread inherited an event that had no program yet,
	// or found BirthsMap full.
	Spoiled atomic.Uint64
	// Execs counts the programs that the process went on to run.
	Execs atomic.Uint64
	// Entered and Left count the hits that began and finished to read Value.
	Entered, Left atomic.Uint64
	// Value is what the last of them read, and Seen is when. Unsure is set if
	// another was reading too.
	Value, Seen, Unsure atomic.Uint64
	// Races is ir.RegRaces.
	Races atomic.Uint64
}

const (
	watchedAddrAt = int(unsafe.Offsetof(Watched{}.Addr))
	watchedBiasAt = int(unsafe.Offsetof(Watched{}.Bias))
	tokenAt       = int(unsafe.Offsetof(Watched{}.Token))
	spoiledAt     = int(unsafe.Offsetof(Watched{}.Spoiled))
	execsAt       = int(unsafe.Offsetof(Watched{}.Execs))
	enteredAt     = int(unsafe.Offsetof(Watched{}.Entered))
	leftAt        = int(unsafe.Offsetof(Watched{}.Left))
	valueAt       = int(unsafe.Offsetof(Watched{}.Value))
	lastSeenAt    = int(unsafe.Offsetof(Watched{}.Seen))
	unsureAt      = int(unsafe.Offsetof(Watched{}.Unsure))
	racesAt       = int(unsafe.Offsetof(Watched{}.Races))
)

// An element of writeMap.
const (
	writeOldAt = 8 * iota
	writeNewAt
	writeSeenAt
	writeSinceAt
	writeRacedAt
	writeRacesAt
	// writeNextAt is the CPU's last hit or change of thread. The trap follows a
	// write at once, so the next hit's write comes after that.
	writeNextAt
	writeSize
)

var writeRegisters = map[string]int{
	ir.RegOld: writeOldAt, ir.RegNew: writeNewAt, ir.RegSeen: writeSeenAt,
	ir.RegSince: writeSinceAt, ir.RegRaced: writeRacedAt, ir.RegRaces: writeRacesAt,
}

func watchMaps() []*ebpf.MapSpec {
	state := array(WatchMap, int(unsafe.Sizeof(Watched{})), 1)
	state.Flags = unix.BPF_F_MMAPABLE
	return []*ebpf.MapSpec{
		state,
		{Name: BirthsMap, Type: ebpf.Queue, ValueSize: 4, MaxEntries: maxThreads},
		{Name: writeMap, Type: ebpf.PerCPUArray, KeySize: 4, ValueSize: writeSize, MaxEntries: 1},
	}
}

// ownWrite points R0 at this CPU's element of writeMap.
func (e *emitter) ownWrite(missing string) {
	e.emit(asm.StoreImm(asm.RFP, wordVar, 0, asm.Word))
	e.lookup(writeMap, wordVar, missing)
}

// writeRegister is register for what observe found.
func (e *emitter) writeRegister(at int) {
	done := e.label("write_register")
	e.ownWrite(done)
	e.emit(load(asm.R0, asm.R0, at))
	e.mark(done)
}

// observe is the prologue of a watchpoint's program. It runs for every write,
// wanted or not, to keep Watched.Value true.
//
// Each hit reads after its own write. So if each finds a change, and none reads
// while another does, exactly one write lies between any two reads, and all are
// right. If a write came before an earlier hit's read, then some hit finds no
// change: it is the witness, by which the reader marks those before it.
func (e *emitter) observe() {
	const rWrite, rWatched, ticketVar = asm.R7, asm.R9, loopVar
	judged, sure := e.label("judged"), e.label("sure")
	e.emit(asm.Mov.Reg(rContext, asm.R1), mapValue(rControl, ControlMap), mapValue(rWatched, WatchMap))
	e.ownWrite(exitLabel)
	e.emit(
		asm.Mov.Reg(rWrite, asm.R0),
		asm.Mov.Imm(asm.R1, 1), exchange(asm.FetchAdd, rWatched, enteredAt, asm.R1), setVar(ticketVar, asm.R1),
		load(asm.R2, rWatched, leftAt), asm.Xor.Reg(asm.R2, asm.R1), store(rWrite, writeRacedAt, asm.R2),
	)
	e.clear(asm.RFP, wordVar, 8)
	e.address(asm.R1, asm.RFP, wordVar)
	e.emit(
		asm.Mov.Imm(asm.R2, int32(e.WatchSize)), load(asm.R3, rWatched, watchedAddrAt), asm.FnProbeReadUser.Call(),
		load(asm.R2, rWrite, writeRacedAt), asm.Or.Reg(asm.R2, asm.R0), store(rWrite, writeRacedAt, asm.R2),
		getVar(asm.R1, wordVar), store(rWrite, writeNewAt, asm.R1),
		exchange(asm.Xchg, rWatched, valueAt, asm.R1), store(rWrite, writeOldAt, asm.R1),

		asm.FnKtimeGetNs.Call(), load(asm.R5, rWrite, writeNextAt), store(rWrite, writeSinceAt, asm.R5),
		store(rWrite, writeSeenAt, asm.R0), store(rWrite, writeNextAt, asm.R0), exchange(asm.Xchg, rWatched, lastSeenAt, asm.R0),

		// R2 is not 0 if the read failed or had company. Then the next hit's old value is in doubt too.
		load(asm.R1, rWatched, enteredAt), asm.Add.Imm(asm.R1, -1), getVar(asm.R2, ticketVar), asm.Xor.Reg(asm.R1, asm.R2),
		load(asm.R2, rWrite, writeRacedAt), asm.Or.Reg(asm.R2, asm.R1),
		asm.Mov.Reg(asm.R3, asm.R2), exchange(asm.Xchg, rWatched, unsureAt, asm.R3), asm.Or.Reg(asm.R2, asm.R3),
	)
	e.increment(rWatched, leftAt)
	e.emit(
		asm.JLE.Reg(asm.R0, asm.R5, judged),
		load(asm.R3, rWrite, writeOldAt), load(asm.R4, rWrite, writeNewAt), asm.JNE.Reg(asm.R3, asm.R4, judged), asm.Mov.Imm(asm.R2, 1),
	)
	e.mark(judged)
	e.emit(store(rWrite, writeRacedAt, asm.R2), asm.JEq.Imm(asm.R2, 0, sure))
	e.increment(rWatched, racesAt)
	e.mark(sure)
	e.emit(load(asm.R1, rWatched, racesAt), store(rWrite, writeRacesAt, asm.R1))

	// A system call that writes here has no place in the program.
	e.register("cs")
	e.emit(
		asm.And.Imm(asm.R0, 3), asm.JEq.Imm(asm.R0, 0, exitLabel),
		load(asm.R1, rControl, generationAt), asm.JEq.Imm(asm.R1, 0, exitLabel),
		asm.Mov.Imm(asm.R0, 0), setVar(cookieVar, asm.R0), store32(asm.RFP, pointVar, asm.R0),
	)
}

// watchedBias is locate for a watchpoint, whose hits are in any file.
func (e *emitter) watchedBias() {
	e.emit(mapValue(asm.R1, WatchMap), load(asm.R1, asm.R1, watchedBiasAt), store(rRecord, biasAt, asm.R1))
}

func (e *emitter) onWatchedSwitch() {
	e.ownWrite(exitLabel)
	e.emit(asm.Mov.Reg(asm.R9, asm.R0), asm.FnKtimeGetNs.Call(), store(asm.R9, writeNextAt, asm.R0))
}

func (e *emitter) onWatchedExec() {
	e.onlyTarget()
	e.emit(mapValue(asm.R2, WatchMap))
	e.increment(asm.R2, execsAt)
}

// onWatchedThread queues the new thread in a fork's context unless it has
// inherited the watchpoint. Only its own list of perf events can tell: its parent
// may have been given the watchpoint halfway through the call.
func (e *emitter) onWatchedThread(childArg int) {
	const mostEvents, rEntry, headVar = 256, asm.R7, taskVar
	next, ours, without, spoiled := e.label("event"), e.label("ours"), e.label("without"), e.label("spoiled")
	// Before Linux 6.2 this is an array, whose last element has the breakpoints.
	contexts, size := e.member("task_struct.perf_event_ctxp")
	list, _ := e.member("perf_event_context.event_list")
	entry, _ := e.member("perf_event.event_entry")
	e.emit(load(asm.R0, rContext, childArg))
	e.readKernel(contexts+size-8, 8)
	e.emit(asm.JEq.Imm(asm.R0, 0, without), asm.Mov.Imm(asm.R1, mostEvents), setVar(loopVar, asm.R1))
	e.address(rEntry, asm.R0, list)
	e.emit(setVar(headVar, rEntry))

	e.mark(next)
	e.emit(asm.Mov.Reg(asm.R0, rEntry))
	e.chase("list_head.next")
	e.emit(getVar(asm.R1, headVar), asm.JEq.Reg(asm.R0, asm.R1, without), asm.Mov.Reg(rEntry, asm.R0), asm.Add.Imm(asm.R0, int32(-entry)))
	e.chase("perf_event.attr.sig_data")
	e.emit(mapValue(asm.R1, WatchMap), load(asm.R1, asm.R1, tokenAt), asm.JEq.Reg(asm.R0, asm.R1, ours))
	e.countDown(next, spoiled)

	e.mark(ours)
	e.address(asm.R0, rEntry, -entry)
	e.chase("perf_event.prog")
	e.emit(asm.JNE.Imm(asm.R0, 0, exitLabel), mapValue(asm.R2, WatchMap))
	e.increment(asm.R2, spoiledAt)

	e.mark(without)
	e.emit(load(asm.R0, rContext, childArg))
	e.threadID(tidVar)
	e.emit(asm.Mov.Imm(asm.R3, 0))
	e.onMap(asm.FnMapPushElem, BirthsMap, tidVar)
	e.emit(asm.JEq.Imm(asm.R0, 0, exitLabel))
	e.mark(spoiled)
	e.emit(mapValue(asm.R2, WatchMap))
	e.increment(asm.R2, spoiledAt)
}
