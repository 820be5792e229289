package ir

// The formats that a spec asks for.
const (
	// FormatHex shows a string as hex digits.
	FormatHex Format = "hex"
	// FormatSymbol and FormatCaller show the result of Named: the symbol at an
	// address, and the function that a return address is in.
	FormatSymbol Format = "symbol"
	FormatCaller Format = "caller"
)

// NamesAddress reports whether the value is an address that a reader gives a name.
func (f Format) NamesAddress() bool { return f == FormatSymbol || f == FormatCaller }

// Named returns an address with its process, which a summary's key would otherwise lack.
func Named(address Value, format Format) Value {
	pid := Value{Kind: Unsigned, Size: 4, X: &Expr{Op: OpPID}}
	return Value{Kind: Struct, Format: format, Fields: []Field{{Name: "address", Value: address}, {Name: "pid", Value: pid}}}
}

// NamesAddresses reports whether any value of the probes does.
func NamesAddresses(probes []Probe) bool {
	found := false
	for i := range probes {
		for _, site := range probes[i].Sites {
			for j := range site.Args {
				site.Args[j].Value.Walk(func(v *Value) { found = found || v.Format.NamesAddress() })
			}
		}
	}
	return found
}
