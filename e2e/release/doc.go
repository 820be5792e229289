// Package release builds the last release from git history, and holds this
// checkout to what that promised: its Go API, flags, output and stored formats.
package release
