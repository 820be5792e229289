package ir

// Watch is memory whose writes are the hits of a probe's one site.
type Watch struct {
	// Source is the value as it was written.
	Source string
	// Addr is worked out once, from the process's memory.
	Addr *Expr
	// Size is 1, 2, 4 or 8.
	Size int
}

// What the site of a Watch can read as registers, beside the real ones.
const (
	// RegOld and RegNew are the watched bytes after the last write and this one.
	RegOld = "watch.old"
	RegNew = "watch.new"
	// RegSeen is when RegNew was read. The write itself came after RegSince.
	RegSeen  = "watch.seen"
	RegSince = "watch.since"
	// RegRaced is not 0 if this write may have come before an earlier hit's read.
	// RegRaces counts such hits so far.
	RegRaced = "watch.raced"
	RegRaces = "watch.races"
)

// The first arguments of the site of a Watch.
const (
	OldArg = iota
	NewArg
)
