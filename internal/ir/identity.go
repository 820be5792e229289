package ir

import (
	"io/fs"
	"syscall"
)

// Identity tells a file from one that replaced or overwrote it.
type Identity struct {
	Device  uint64 `json:"device"`
	Inode   uint64 `json:"inode"`
	Size    int64  `json:"size"`
	ModTime int64  `json:"mtime_ns"`
	BuildID string `json:"build_id,omitempty"`
}

// IdentityOf returns all of a file's identity but the build id.
func IdentityOf(info fs.FileInfo) Identity {
	id := Identity{Size: info.Size(), ModTime: info.ModTime().UnixNano()}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		id.Device, id.Inode = stat.Dev, stat.Ino
	}
	return id
}

// SameFile reports whether info is of that file, whatever it holds now.
func (id Identity) SameFile(info fs.FileInfo) bool {
	now := IdentityOf(info)
	return now.Device == id.Device && now.Inode == id.Inode
}

// Unchanged reports whether info is of that file, as it was.
func (id Identity) Unchanged(info fs.FileInfo) bool {
	id.BuildID = ""
	return IdentityOf(info) == id
}
