package main

import (
	"bufio"
	"os/exec"
	"strconv"
)

// readGlobal prints one global of an idle Python.
func (b *bench) readGlobal() []row {
	b.run("cp", "/usr/bin/python3.11d", ".")
	python := exec.Command(b.path("python3.11d"), "-c", "import os; print(flush=True); os.read(0, 1)")
	in, err := python.StdinPipe()
	b.check(err)
	out, err := python.StdoutPipe()
	b.check(err)
	b.check(python.Start())
	b.Cleanup(func() {
		in.Close()
		_ = python.Wait() // it has served
	})
	_, err = bufio.NewReader(out).ReadByte()
	b.check(err)

	const value = "PyList_Type.tp_name"
	pid := strconv.Itoa(python.Process.Pid)
	ms := medians(b.startRounds(),
		b.timed(`"list"`, b.goprobe, "read", "-p", pid, value),
		b.timed(`"list"`, "gdb", "-nx", "-p", pid, "-batch", "-ex", "print "+value))
	return []row{{measure: "`read` of a global: python3.11d", unit: " ms", ours: ms[0], peer: "gdb -p -batch", theirs: ms[1], atMost: 0.2}}
}
