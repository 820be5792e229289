package debuginfo

// flowGraph is the control flow of one function.
type flowGraph struct {
	f *Function
}

// lineStarts chooses among the rows of one line of owner.
func (g *flowGraph) lineStarts(owner *Function, rows []*row) []uint64 {
	addr := rows[0].addr
	if owner.Entry <= addr && addr < owner.BodyStart() {
		addr = owner.BodyStart()
	}
	return []uint64{addr}
}
