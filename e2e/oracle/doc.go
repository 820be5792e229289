// Package oracle holds the tests that stop gdb at the addresses which goprobe
// traces, and compare what the two read there.
package oracle
