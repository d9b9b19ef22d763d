package ship

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A frozenCopy is a fork of this process that never runs. The kernel shares each page between the two until this
// process writes to it. So the fork keeps all memory as it was, and making it costs only the tables of pages.
type frozenCopy struct{ memory *os.File }

// A keeper is the process of a frozenCopy. It ends when lifeline is closed, as it is when this process ends.
type keeper struct{ pid, lifeline int }

// freeze fails where the kernel is older than 5.9, or lets no process read its child.
func freeze() (*frozenCopy, error) {
	const noDescriptor = 1<<31 - 1
	if err := unix.CloseRange(noDescriptor, noDescriptor, 0); err != nil {
		return nil, err
	}
	k, err := startKeeper()
	if err != nil {
		return nil, err
	}
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", k.pid))
	if err != nil {
		k.end()
		return nil, err
	}
	// An emulator's memory may have other addresses than the program sees.
	found := make([]byte, len(dataAnchor.text))
	_, _ = memory.ReadAt(found, int64(uintptr(unsafe.Pointer(unsafe.StringData(dataAnchor.text)))))
	if string(found) != dataAnchor.text {
		k.end()
		return nil, errors.Join(errors.New("the fork's memory is not this program's"), memory.Close())
	}
	f := &frozenCopy{memory}
	runtime.AddCleanup(f, keeper.end, k)
	return f, nil
}

func startKeeper() (keeper, error) {
	var pipe [2]int
	if err := unix.Pipe2(pipe[:], unix.O_CLOEXEC); err != nil {
		return keeper{}, err
	}
	defer unix.Close(pipe[0])

	// The fork has one thread and so no working runtime, which a handler of signals would need.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var all, before unix.Sigset_t
	for i := range all.Val {
		all.Val[i] = ^all.Val[i]
	}
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &all, &before); err != nil {
		return keeper{}, errors.Join(err, unix.Close(pipe[1]))
	}
	pid, errno := forkAndWait(uintptr(pipe[0]))
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil) // the same call has just succeeded
	if errno != 0 {
		return keeper{}, errors.Join(errno, unix.Close(pipe[1]))
	}
	return keeper{int(pid), pipe[1]}, nil
}

// forkAndWait returns only in the parent. The child closes all files but one, and waits for the end of that.
// It sends no signal when it ends, so a program that waits for any of its children does not meet it.
//
//go:nosplit
//go:norace
//go:nocheckptr
func forkAndWait(lifeline uintptr) (pid uintptr, _ syscall.Errno) {
	const lastDescriptor = 1<<31 - 1
	var nothing byte
	pid, _, errno := syscall.RawSyscall6(unix.SYS_CLONE, 0, 0, 0, 0, 0, 0)
	if errno != 0 || pid != 0 {
		return pid, errno
	}
	if lifeline > 0 {
		_, _, _ = syscall.RawSyscall6(unix.SYS_CLOSE_RANGE, 0, lifeline-1, 0, 0, 0, 0)
	}
	_, _, _ = syscall.RawSyscall6(unix.SYS_CLOSE_RANGE, lifeline+1, lastDescriptor, 0, 0, 0, 0)
	_, _, _ = syscall.RawSyscall6(unix.SYS_READ, lifeline, uintptr(unsafe.Pointer(&nothing)), 1, 0, 0, 0)
	for {
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, 0, 0, 0, 0, 0, 0)
	}
}

func (k keeper) end() {
	_ = unix.Close(k.lifeline)
	_ = unix.Kill(k.pid, unix.SIGKILL)
	_, _ = unix.Wait4(k.pid, nil, unix.WALL, nil)
}

// page returns nil for one that the process did not have yet.
func (f *frozenCopy) page(address uintptr) ([]byte, error) {
	defer runtime.KeepAlive(f)
	page := make([]byte, snapshotPage)
	_, err := f.memory.ReadAt(page, int64(address))
	if errors.Is(err, unix.EIO) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("the process that kept the package variables as they were at dalang.Init is gone: %w", err)
	}
	return page, nil
}
