package storage

import (
	"errors"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// ownFileSystems are those that only this machine writes.
var ownFileSystems = []uint32{
	unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC,
	unix.OVERLAYFS_SUPER_MAGIC,
}

// IsOpenForWriting reports whether any process has a local file open so, if the system tells. Linux does by refusing
// the file's owner a lease. One that it grants ends at once, with the descriptor.
func IsOpenForWriting(path string) (isOpen, isKnown bool) {
	file, err := os.Open(path)
	if err != nil {
		return false, false
	}
	defer file.Close()
	var system unix.Statfs_t
	if unix.Fstatfs(int(file.Fd()), &system) != nil || !slices.Contains(ownFileSystems, uint32(system.Type)) {
		return false, false
	}
	_, err = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	isOpen = errors.Is(err, unix.EAGAIN)
	return isOpen, isOpen || err == nil
}
