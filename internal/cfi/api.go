package cfi

import (
	"errors"

	"github.com/goprobe/goprobe/elfsym"
)

// ErrNotFound means that no frame description covers an address.
var ErrNotFound = errors.New("no call frame information")

// Table is the call frame information of one binary. It reads on demand, and
// is not safe for concurrent use.
type Table struct{}

// Open returns the table of bin. debug is its separate debug file, or nil.
func Open(bin, debug *elfsym.File) *Table { return &Table{} }

// Row returns the rules at an address.
func (t *Table) Row(addr uint64) (*Row, error) { return nil, ErrNotFound }

// Rows returns every row of the function, or part of one, that holds addr.
func (t *Table) Rows(addr uint64) ([]Row, error) { return nil, ErrNotFound }

// Bounds returns the extent of the function, or part of one, that holds addr.
func (t *Table) Bounds(addr uint64) (start, end uint64, err error) { return 0, 0, ErrNotFound }
