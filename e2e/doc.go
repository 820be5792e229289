// Package e2e tests the goprobe command as its users run it. It has only tests;
// docs/internals/testing.md describes them.
package e2e
