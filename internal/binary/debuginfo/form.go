package debuginfo

import (
	"github.com/goprobe/goprobe/internal/binary/dwarfbuf"
)

// form is the encoding of an attribute (DWARF 5, section 7.5.6).
type form uint16

const (
	formAddr          form = 0x01
	formBlock2        form = 0x03
	formBlock4        form = 0x04
	formData2         form = 0x05
	formData4         form = 0x06
	formData8         form = 0x07
	formString        form = 0x08
	formBlock         form = 0x09
	formBlock1        form = 0x0a
	formData1         form = 0x0b
	formFlag          form = 0x0c
	formSdata         form = 0x0d
	formStrp          form = 0x0e
	formUdata         form = 0x0f
	formRefAddr       form = 0x10
	formRef1          form = 0x11
	formRef2          form = 0x12
	formRef4          form = 0x13
	formRef8          form = 0x14
	formRefUdata      form = 0x15
	formIndirect      form = 0x16
	formSecOffset     form = 0x17
	formExprloc       form = 0x18
	formFlagPresent   form = 0x19
	formStrx          form = 0x1a
	formAddrx         form = 0x1b
	formRefSup4       form = 0x1c
	formStrpSup       form = 0x1d
	formData16        form = 0x1e
	formLineStrp      form = 0x1f
	formRefSig8       form = 0x20
	formImplicitConst form = 0x21
	formLoclistx      form = 0x22
	formRnglistx      form = 0x23
	formRefSup8       form = 0x24
	formStrx1         form = 0x25
	formStrx2         form = 0x26
	formStrx3         form = 0x27
	formStrx4         form = 0x28
	formAddrx1        form = 0x29
	formAddrx2        form = 0x2a
	formAddrx3        form = 0x2b
	formAddrx4        form = 0x2c
	formGNUAddrIndex  form = 0x1f01
	formGNUStrIndex   form = 0x1f02
	formGNURefAlt     form = 0x1f20
	formGNUStrpAlt    form = 0x1f21
)

const variableSize = -1

// sizeOf returns how many bytes a form takes, or variableSize.
func (f format) sizeOf(fm form) int {
	switch fm {
	case formFlagPresent, formImplicitConst:
		return 0
	case formData1, formFlag, formRef1, formStrx1, formAddrx1:
		return 1
	case formData2, formRef2, formStrx2, formAddrx2:
		return 2
	case formStrx3, formAddrx3:
		return 3
	case formData4, formRef4, formRefSup4, formStrx4, formAddrx4:
		return 4
	case formData8, formRef8, formRefSig8, formRefSup8:
		return 8
	case formAddr:
		return f.addrSize
	case formStrp, formSecOffset, formStrpSup, formLineStrp, formGNURefAlt, formGNUStrpAlt:
		return f.offsetSize
	case formRefAddr:
		if f.version == 2 {
			return f.addrSize
		}
		return f.offsetSize
	default:
		return variableSize
	}
}

// value is an attribute as it is stored. The zero value is an absent one.
type value struct {
	unit *unit
	form form
	n    uint64
	data []byte
}

// read decodes one attribute. It leaves b bad if the form is unknown.
func (f format) read(b *dwarfbuf.Buf, fm form) value {
	if fm == formIndirect {
		fm = form(b.ULEB())
	}
	v := value{form: fm}
	switch fm {
	case formFlagPresent:
		v.n = 1
	case formString:
		v.data = b.CString()
	case formBlock, formExprloc:
		v.data = b.Block()
	case formBlock1:
		v.data = b.Bytes(b.Uint(1))
	case formBlock2:
		v.data = b.Bytes(b.Uint(2))
	case formBlock4:
		v.data = b.Bytes(b.Uint(4))
	case formData16:
		v.data = b.Bytes(16)
	case formSdata:
		v.n = uint64(b.SLEB())
	case formUdata, formRefUdata, formStrx, formAddrx, formLoclistx, formRnglistx, formGNUAddrIndex, formGNUStrIndex:
		v.n = b.ULEB()
	default:
		if size := f.sizeOf(fm); size != variableSize {
			v.n = b.Uint(size)
		} else {
			b.Fail()
		}
	}
	return v
}

func (v value) ok() bool { return v.form != 0 }

func (v value) or(other value) value {
	if v.ok() {
		return v
	}
	return other
}

func (v value) flag() bool { return v.n != 0 }

func (v value) isConstant() bool {
	switch v.form {
	case formData1, formData2, formData4, formData8, formSdata, formUdata, formImplicitConst:
		return true
	default:
		return false
	}
}

func (v value) isBlock() bool {
	switch v.form {
	case formExprloc, formBlock, formBlock1, formBlock2, formBlock4, formData16:
		return true
	default:
		return false
	}
}

// isList reports whether a location attribute is a list, not one expression.
func (v value) isList() bool { return v.ok() && !v.isBlock() }

func (v value) address() uint64 {
	switch v.form {
	case formAddrx, formAddrx1, formAddrx2, formAddrx3, formAddrx4, formGNUAddrIndex:
		return v.unit.address(v.n)
	default:
		return v.n
	}
}

func (v value) String() string { return string(v.bytes()) }

// bytes returns a string attribute in place.
func (v value) bytes() []byte {
	u := v.unit
	switch v.form {
	case formString:
		return v.data
	case formStrp:
		return u.obj.stringAt(secStr, v.n)
	case formLineStrp:
		return u.obj.stringAt(secLineStr, v.n)
	case formStrx, formStrx1, formStrx2, formStrx3, formStrx4, formGNUStrIndex:
		return u.obj.stringAt(secStr, u.indexed(secStrOffsets, u.strBase, v.n, u.offsetSize))
	case formGNUStrpAlt, formStrpSup:
		if alt := u.obj.d.needAlt(); alt != nil {
			return alt.stringAt(secStr, v.n)
		}
	}
	return nil
}

func (o *object) stringAt(id sectionID, offset uint64) []byte {
	b := dwarfbuf.At(o.section(id), offset)
	s := b.CString()
	if b.Bad() {
		o.d.damaged("no string at %s+%#x", sectionNames[id], offset)
	}
	return s
}

func (d *Data) needAlt() *object {
	if d.alt == nil {
		d.damaged("it refers to a supplementary file that it does not name")
	}
	return d.alt
}

// entry returns what a reference attribute refers to.
func (v value) entry() entry {
	var target *unit
	offset := v.n
	switch v.form {
	case formRef1, formRef2, formRef4, formRef8, formRefUdata:
		target, offset = v.unit, v.unit.offset+v.n
	case formRefAddr:
		target = v.unit.obj.unitHolding(offset)
	case formGNURefAlt, formRefSup4, formRefSup8:
		if alt := v.unit.obj.d.needAlt(); alt != nil {
			target = alt.unitHolding(offset)
		}
	case formRefSig8:
		if target = v.unit.obj.byID[v.n]; target != nil {
			offset = target.typeOffset
		}
	default:
		return entry{}
	}
	if target == nil {
		v.unit.obj.d.damaged("the unit at %#x refers to %#x, where there is no entry", v.unit.offset, v.n)
		return entry{}
	}
	return target.entryAt(offset)
}
