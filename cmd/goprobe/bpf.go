package main

import (
	"fmt"
	"io"

	"github.com/goprobe/goprobe/internal/compile"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/text"
	"github.com/goprobe/goprobe/internal/tracer"
)

// printBPF prints the programs that trace would load for the probes.
func printBPF(w io.Writer, binary *compile.Binary, probes []ir.Probe) error {
	programs, err := tracer.Programs(binary, probes)
	if err != nil {
		return asUsage(err)
	}
	for _, program := range programs {
		fmt.Fprintf(w, "\nBPF program %s\n", program.Spec.Name)
		for _, u := range program.Uprobes {
			fmt.Fprintf(w, "  at offset %#x: %s\n", u.Offset, text.Escape(u.Label))
		}
		if _, err := fmt.Fprint(w, program.Spec.Instructions); err != nil {
			return err
		}
	}
	return nil
}
