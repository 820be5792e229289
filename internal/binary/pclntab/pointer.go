package pclntab

import "math"

// Numbers of the runtime's FUNCDATA and PCDATA.
const (
	dataArgsMap      = 0
	dataLocalsMap    = 1
	dataStackObjects = 2
	pcStackMapIndex  = 1
)

// ArgsSize returns the bytes of the caller's frame that the parameters and results
// take, with the room to spill those in registers.
func (f Func) ArgsSize() int64 {
	const funcArgs = 8
	return int64(int32(f.field(funcArgs)))
}

// Tracks reports whether the runtime keeps a pointer on the stack up to date during
// the call at an address. offset counts up from the first argument or, if it is negative,
// down from the top of the locals.
func (f Func) Tracks(call uint64, offset int64) bool {
	word := int64(f.table.file.PointerSize())
	// A variable whose address is taken is kept up whether or not it is live.
	if objects := f.data(dataStackObjects); len(objects) >= int(word) {
		const recordSize = 16
		for i := range min(readWord(objects, int(word)), uint64(len(objects))/recordSize) {
			at := uint64(word) + i*recordSize
			if start := int64(int32(uint32At(objects, at))); start <= offset && offset < start+int64(uint32At(objects, at+4)) {
				return true
			}
		}
	}
	maps, bit := f.data(dataArgsMap), offset/word
	if offset < 0 {
		maps = f.data(dataLocalsMap)
		bit += int64(uint32At(maps, 4))
	}
	count, bits := int64(uint32At(maps, 0)), int64(uint32At(maps, 4))
	index := int64(max(f.valueAt(f.pcData(pcStackMapIndex), call), 0))
	if index >= count || bit < 0 || bit >= bits {
		return false
	}
	return uint32At(maps, uint64(8+index*((bits+7)/8)+bit/8))>>(bit%8)&1 != 0
}

func (f Func) data(index uint64) []byte {
	offset, ok := f.dataOffset(index)
	if !ok || f.table.funcData() == 0 {
		return nil
	}
	return f.table.file.Data(f.table.funcData()+uint64(offset), math.MaxUint32)
}
