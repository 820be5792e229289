package bpfgen

import (
	"slices"

	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"
)

// Scope says whose hits count. The zero value is everyone's.
type Scope struct {
	// Processes limits hits to the pids in ScopeMap, and Follow adds their
	// descendants to it.
	Processes, Follow bool
	// Halt stops the target with SIGSTOP when it leaves the kernel's pid
	// filter by an exec, so that it can be caught with no hit missed.
	Halt bool
	// CgroupV2 limits hits to the cgroup in CgroupMap and those below it.
	CgroupV2 bool
	// CgroupV1 does the same for the perf_event cgroup with this inode.
	CgroupV1 uint64
	// PIDNamespace is the inode of the namespace in which pids are meant, or 0
	// for the initial one. A thread that it cannot see has pid 0.
	PIDNamespace uint32
}

const (
	maxPIDLevel    = 32 // the kernel's MAX_PID_NS_LEVEL
	maxCgroupDepth = 256
	// signalGroupExit is SIGNAL_GROUP_EXIT: all threads are on their way out.
	signalGroupExit = 4
)

// identify sets pidVar and tidVar for the running thread.
func (e *emitter) identify() {
	if e.Scope.PIDNamespace == 0 {
		e.emit(asm.FnGetCurrentPidTgid.Call(), store32(asm.RFP, tidVar, asm.R0), asm.RSh.Imm(asm.R0, 32), store32(asm.RFP, pidVar, asm.R0))
		return
	}
	e.current()
	e.threadID(tidVar)
	e.current("task_struct.group_leader")
	e.threadID(pidVar)
}

// threadID stores the id of the task in R0. bpf_get_ns_current_pid_tgid would
// not do: it fails for a task in a namespace below the one asked for.
func (e *emitter) threadID(dst int) {
	if e.Scope.PIDNamespace == 0 {
		e.chase("task_struct.pid")
		e.emit(store32(asm.RFP, dst, asm.R0))
		return
	}
	const upidSize = 16
	numbers, _ := e.member("pid.numbers")
	loop, found, done := e.label("pid_level"), e.label("pid_found"), e.label("after_pid")
	e.chase("task_struct.thread_pid")
	e.address(asm.R9, asm.R0, numbers)
	e.chase("pid.level")
	e.emit(
		asm.StoreImm(asm.RFP, int16(dst), 0, asm.Word),
		asm.JGT.Imm(asm.R0, maxPIDLevel, done), setVar(loopVar, asm.R0),
		asm.Mul.Imm(asm.R0, upidSize), asm.Add.Reg(asm.R9, asm.R0),
	)
	e.mark(loop)
	e.emit(asm.Mov.Reg(asm.R0, asm.R9))
	e.chase("upid.ns", "pid_namespace.ns.inum")
	e.emit(
		asm.JEq.Imm32(asm.R0, int32(e.Scope.PIDNamespace), found),
		asm.Add.Imm(asm.R9, -upidSize),
	)
	e.countDown(loop, done)
	e.mark(found)
	e.emit(asm.Mov.Reg(asm.R0, asm.R9))
	e.chase("upid.nr")
	e.emit(store32(asm.RFP, dst, asm.R0))
	e.mark(done)
}

// countDown goes round again until loopVar is used up.
func (e *emitter) countDown(loop, done string) {
	e.emit(getVar(asm.R1, loopVar), asm.JSLE.Imm(asm.R1, 0, done), asm.Add.Imm(asm.R1, -1), setVar(loopVar, asm.R1))
	e.jump(loop)
}

// checkScope exits unless the running thread's hits count.
func (e *emitter) checkScope(sleepable bool) {
	e.identify()
	if e.Scope.Processes {
		e.lookup(ScopeMap, pidVar, exitLabel)
	}
	if sleepable {
		return // it may not use a cgroup array, and touching too much is harmless
	}
	e.skipReaders()
	if e.Scope.CgroupV2 {
		e.emit(mapPointer(asm.R1, CgroupMap), asm.Mov.Imm(asm.R2, 0), asm.FnCurrentTaskUnderCgroup.Call(), asm.JNE.Imm(asm.R0, 1, exitLabel))
	}
	if e.Scope.CgroupV1 != 0 {
		e.checkCgroupV1()
	}
}

func (e *emitter) skipReaders() {
	for row := range max(e.Rows, 1) {
		other := e.label("not_reader")
		e.emit(load32(asm.R1, asm.RFP, pidVar), load(asm.R2, rControl, rowAt(row)+rowPIDAt), asm.JNE.Reg(asm.R1, asm.R2, other))
		e.clear(asm.RFP, callKeyVar, 16) // Linux 6.1 does not pad the name
		e.address(asm.R1, asm.RFP, callKeyVar)
		e.emit(
			asm.Mov.Imm(asm.R2, 16), asm.FnGetCurrentComm.Call(),
			getVar(asm.R1, callKeyVar), load(asm.R2, rControl, rowAt(row)+rowCommAt), asm.JEq.Reg(asm.R1, asm.R2, exitLabel),
		)
		e.mark(other)
	}
}

func (e *emitter) checkCgroupV1() {
	subsystems, _ := e.member("css_set.subsys")
	loop, inside := e.label("cgroup"), e.label("in_cgroup")
	e.emit(asm.Mov.Imm(asm.R1, maxCgroupDepth), setVar(loopVar, asm.R1))
	e.current("task_struct.cgroups")
	e.readKernel(subsystems+8*e.enumerator("cgroup_subsys_id", "perf_event_cgrp_id"), 8)
	e.mark(loop)
	e.emit(asm.JEq.Imm(asm.R0, 0, exitLabel), asm.Mov.Reg(asm.R9, asm.R0))
	e.chase("cgroup_subsys_state.cgroup", "cgroup.kn", "kernfs_node.id")
	e.constant(asm.R1, int64(e.Scope.CgroupV1))
	e.emit(asm.JEq.Reg(asm.R0, asm.R1, inside), asm.Mov.Reg(asm.R0, asm.R9))
	e.chase("cgroup_subsys_state.parent")
	e.countDown(loop, exitLabel)
	e.mark(inside)
}

func (e *emitter) onlyTarget() {
	e.identify()
	e.lookup(ScopeMap, pidVar, exitLabel)
}

// onFork adds a child process to the scope, or counts it as left out.
func (e *emitter) onFork() {
	const childArg = 8
	e.onlyTarget()
	e.emit(load(asm.R0, rContext, childArg))
	e.chase("task_struct.group_leader")
	process := e.label("process")
	e.emit(load(asm.R1, rContext, childArg), asm.JEq.Reg(asm.R0, asm.R1, process))
	if e.WatchSize > 0 {
		e.onWatchedThread(childArg)
	}
	e.jump(exitLabel)
	e.mark(process)
	if e.Scope.Follow {
		e.threadID(pidVar)
		e.address(asm.R3, asm.RFP, pidVar)
		e.emit(asm.Mov.Imm(asm.R4, 0))
		e.onMap(asm.FnMapUpdateElem, ScopeMap, pidVar)
		e.emit(asm.JEq.Imm(asm.R0, 0, exitLabel))
	}
	e.increment(rControl, forksAt)
}

// onExit forgets a process before its pid can be reused, and reports a main
// thread that leaves the others behind.
func (e *emitter) onExit() {
	last := e.label("last_thread")
	e.onlyTarget()
	e.current("task_struct.signal", "signal_struct.live")
	e.emit(asm.JEq.Imm(asm.R0, 0, last), load32(asm.R1, asm.RFP, pidVar), load32(asm.R2, asm.RFP, tidVar), asm.JNE.Reg(asm.R1, asm.R2, exitLabel))
	e.current("task_struct.signal", "signal_struct.flags")
	e.emit(asm.And.Imm(asm.R0, signalGroupExit), asm.JNE.Imm(asm.R0, 0, exitLabel))
	e.current("task_struct.signal", "signal_struct.group_exec_task")
	e.emit(asm.JNE.Imm(asm.R0, 0, exitLabel))
	e.increment(rControl, escapesAt)
	e.jump(exitLabel)
	e.mark(last)
	e.onMap(asm.FnMapDeleteElem, ScopeMap, pidVar)
}

// onExec reports an exec from a thread other than the main one, or of a
// set-id program, which ends the perf uprobes that are tied to the process.
func (e *emitter) onExec() {
	const oldPIDArg = 8
	e.onlyTarget()
	escaped := e.label("escaped")
	e.emit(asm.FnGetCurrentPidTgid.Call(), load(asm.R1, rContext, oldPIDArg), asm.JNE.Reg32(asm.R0, asm.R1, escaped))
	if slices.ContainsFunc(e.Targets, func(t Target) bool { return t.Mode == Single }) {
		for _, id := range []string{"uid", "gid"} {
			e.current("task_struct.cred", "cred."+id)
			e.emit(asm.Mov.Reg(asm.R9, asm.R0))
			e.current("task_struct.cred", "cred.e"+id)
			e.emit(asm.JNE.Reg(asm.R0, asm.R9, escaped))
		}
	}
	e.jump(exitLabel)
	e.mark(escaped)
	if e.Scope.Halt {
		running := e.label("running")
		e.loadGeneration(asm.R1)
		e.emit(
			asm.JNE.Imm(asm.R1, FirstGeneration, exitLabel),
			asm.Mov.Imm(asm.R1, int32(unix.SIGSTOP)), asm.FnSendSignal.Call(), asm.JNE.Imm(asm.R0, 0, running),
		)
		e.increment(rControl, haltsAt)
		e.jump(exitLabel)
		e.mark(running)
	}
	e.increment(rControl, escapesAt)
}
