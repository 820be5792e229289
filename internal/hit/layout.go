package hit

import "github.com/goprobe/goprobe/internal/ir"

// Layout says where everything is in the records of one site. An offset of 0
// means that the part is absent.
type Layout struct {
	Event string `json:"event"`
	// Site is the function, with its file and line where known.
	Site      string   `json:"site"`
	Arch      ir.Arch  `json:"arch"`
	Uretprobe bool     `json:"uretprobe,omitempty"`
	Stage     ir.Stage `json:"stage,omitempty"`
	Args      []Cell   `json:"args,omitempty"`
	// Entry is the part that was captured when the call began.
	Entry *Entry `json:"entry,omitempty"`
	// Counters is a status word and then each counter's reading.
	Counters int `json:"counters,omitempty"`
	// Regs is struct pt_regs, and Stack is the span of the stack's copy.
	Regs  Extent `json:"regs,omitzero"`
	Stack int    `json:"stack,omitempty"`
	// Tables is shared by the layouts of one plan.
	Tables *Tables `json:"tables,omitempty"`

	// Arena follows the cells.
	Arena Arena `json:"-"`
	// Zero lists what must be cleared before the values are read.
	Zero []Extent `json:"-"`
	// Key lists the parts that identify a hit in a summary.
	Key []Extent `json:"-"`
}

// Tables holds what cells refer to by number.
type Tables struct {
	Types []*Block `json:"types,omitempty"`
	// Causes gains each one when a back end first needs it.
	Causes []string `json:"causes,omitempty"`
}

// Arena is where text and blocks are appended. A block, or text in one, that
// would pass Limit is cut.
type Arena struct{ Start, Limit int }

// Block is the layout of an element or an object. It starts with the offset of
// the next element, or 0, and its cells count from its start.
type Block struct {
	Cell Cell `json:"cell"`

	Size int `json:"-"`
	// Parts is set, and nothing else, for the Type of an ir.Join.
	Parts *ir.Value `json:"-"`
	// Zero lists what must be cleared, after the first word.
	Zero []Extent `json:"-"`
	// most is the size with all that the block may lead to.
	most int
}

// LinkSize is that of the offset which starts a block.
const LinkSize = 4

// Entry is the part of a return record that is filled at the call's entry and
// kept in the kernel until it returns. It starts at HeaderSize.
type Entry struct {
	Counters int `json:"counters,omitempty"`

	Size int      `json:"-"`
	Zero []Extent `json:"-"`
	// Cells are read at entry. Saved holds those that stand for OpEntry nodes,
	// by the text of the operand.
	Cells []Cell          `json:"-"`
	Saved map[string]Cell `json:"-"`
}

// Offsets of the fields that start an Entry.
const (
	// EntryTimeAt holds 0 if the entry was not seen.
	EntryTimeAt = HeaderSize
	// EntryThreadAt holds the thread, since a goroutine may return on another.
	EntryThreadAt = HeaderSize + 8
)

// Extent is a range of a record, in multiples of 8 bytes.
type Extent struct {
	At   int `json:"at"`
	Size int `json:"size"`
}

// Cell is the place of one ir.Value, with what it takes to show it.
type Cell struct {
	Name   string          `json:"name,omitempty"`
	Kind   ir.Kind         `json:"kind"`
	Text   string          `json:"text,omitempty"`
	Size   int             `json:"size,omitempty"`
	Enum   []ir.Enumerator `json:"enum,omitempty"`
	Match  []uint64        `json:"match,omitempty"`
	Cut    bool            `json:"cut,omitempty"`
	Format ir.Format       `json:"format,omitempty"`
	Unit   int             `json:"unit,omitempty"`
	// Slot is 8 bytes: a scalar extended to 64 bits, a string's span, a choice's
	// selector, a list's first block or, with no Elem, its length. Status is one byte.
	Slot   int `json:"slot,omitempty"`
	Status int `json:"status,omitempty"`
	// NeedsEntry is set if the value is unknown without the call's entry.
	NeedsEntry bool   `json:"needs_entry,omitempty"`
	Fields     []Cell `json:"fields,omitempty"`
	Elem       *Block `json:"elem,omitempty"`
	// Array marks a list whose length is part of its type.
	Array bool `json:"array,omitempty"`
	// Type is a Ref's index in Tables.Types.
	Type int `json:"type,omitempty"`
	// Hidden marks an argument that only a filter or a summary wants.
	Hidden bool `json:"hidden,omitempty"`

	Value *ir.Value `json:"-"`
	// AtEntry is set on an argument that lies within the Entry.
	AtEntry bool `json:"-"`
	// Room is the most bytes of a string that are kept.
	Room int `json:"-"`
	// Arena is set on an argument that keeps its text and blocks to itself.
	Arena Arena `json:"-"`
	// extent covers the cell and all within it, if it is kept whole.
	extent Extent
}

// StringSlack is what a string needs beyond its Room: one byte to tell that it
// goes on, and one for the NUL that the kernel adds.
const StringSlack = 2
