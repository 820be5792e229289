package ir

// Frame is one function on a stack. An inlined function is a frame of its
// own, with the address of the frame that holds it.
type Frame struct {
	Func string
	File string
	Line int
	// Addr is the run-time address: the probe's, or a return address.
	Addr uint64
	// Module is the path of the file that Addr is in, if any, and Offset is where.
	Module string
	Offset uint64
}

// Stack is the frames of a hit, innermost first.
type Stack struct {
	Frames []Frame
	// Cut is why the walk stopped short of the outermost frame, if it did.
	Cut string
}

// DepthReached is the Cut of a stack that has as many frames as were asked for.
const DepthReached = "--stack-depth is reached"
