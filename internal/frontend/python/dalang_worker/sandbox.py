"""Runs code in a fork of this process that can change nothing outside itself.

The fork has all of the process's state, also what lies inside libraries, and whatever it writes to memory is its own.
The kernel's seccomp filter ends it at the first system call that is not known to be harmless, before that call is made.
Unlike an audit hook, this holds for C too. Calls that tell of the process or the machine, such as getpid, uname and
getrandom, are not on the list either. Nor is any that waits, so a limit on processor time bounds the fork.

The fork is the bare system call. os.fork would run the handlers that libraries have registered, and OpenBLAS's waits
for ever if another thread is multiplying. So the process notices nothing, but the fork may find a lock that another
thread held. It is then ended like any that waits.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import ctypes
import errno
import fcntl
import gc
import io
import mmap
import os
import pickle
import select
import signal
import struct
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import starmap
from typing import Any, NamedTuple

# The numbers of system calls on x86-64 and on ARM64, which lacks the older ones.
_NUMBERS = {
    "access": (21, None),
    "brk": (12, 214),
    "clock_gettime": (228, 113),
    "clone": (56, 220),
    "close": (3, 57),
    "exit_group": (231, 94),
    "faccessat": (269, 48),
    "fcntl": (72, 25),
    "fstat": (5, 80),
    "futex": (202, 98),
    "getcwd": (79, 17),
    "getdents64": (217, 61),
    "gettimeofday": (96, 169),
    "ioctl": (16, 29),
    "lseek": (8, 62),
    "lstat": (6, None),
    "madvise": (28, 233),
    "mmap": (9, 222),
    "mprotect": (10, 226),
    "mremap": (25, 216),
    "munmap": (11, 215),
    "newfstatat": (262, 79),
    "open": (2, None),
    "openat": (257, 56),
    "pread64": (17, 67),
    "read": (0, 63),
    "readlink": (89, None),
    "readlinkat": (267, 78),
    "seccomp": (317, 277),
    "stat": (4, None),
    "statx": (332, 291),
    "write": (1, 64),
}
# By the name of a machine, its column in that table, and the kernel's number for it.
_MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}

_ON_MEMORY = ("brk", "madvise", "mprotect", "mremap", "munmap")
_ON_PATHS = ("access", "faccessat", "getcwd", "lstat", "newfstatat", "readlink", "readlinkat", "stat", "statx")
_HARMLESS = (*_ON_MEMORY, *_ON_PATHS, "clock_gettime", "close", "exit_group", "fstat", "gettimeofday", "pread64")

# The instructions of a filter, and what it may return.
_LOAD, _AND, _IF_EQUAL, _IF_GREATER, _RETURN = 0x20, 0x54, 0x15, 0x25, 0x06
_ALLOW, _TRAP, _ERRNO = 0x7FFF0000, 0x30000, 0x50000

# A machine may be so busy that the fork hardly gets to run.
_PATIENCE_SECONDS = 3
# How often a silent fork is looked at.
_POLL_MILLISECONDS = 20
# One fork must not inherit the pipe of another.
_forking = threading.Lock()


class Outcome(NamedTuple):
    # What the work has yielded, up to its end or to where it was stopped.
    messages: list[Any]
    processor_seconds: float


def run(work: Callable[[], Iterable[Any]], most_seconds: float) -> Outcome:
    """Call work in the sandbox. It yields nothing if the system has none."""
    if os.uname().machine not in _MACHINES or sys.maxsize < 2**32:
        return Outcome([], 0)
    began = time.thread_time()
    with _forking:
        receiving, sending = os.pipe()
        try:
            child = _fork(lambda: _work_in_fork(work, sending, most_seconds))
        except OSError:  # there is no memory for it, or no more processes are allowed
            os.close(receiving)
            return Outcome([], 0)
        finally:
            os.close(sending)
    try:
        received = _read_to_end(receiving, child)
    finally:
        os.close(receiving)
        seconds = _end(child)
    return Outcome(_messages_in(received), seconds + time.thread_time() - began)


def _fork(in_child: Callable[[], None]) -> int:
    parent, every_signal = os.getpid(), signal.valid_signals()
    column, _ = _MACHINES[os.uname().machine]
    clone = [ctypes.c_long(word or 0) for word in (_NUMBERS["clone"][column], signal.SIGCHLD, 0, 0, 0, 0)]
    syscall = ctypes.PyDLL(None).syscall  # it keeps the interpreter's lock
    child = -1
    try:
        # The fork inherits a signal that Python has noted and not yet handled, and must end sooner than run the
        # handler. Since 3.10 Python looks for signals after a call, but not after unpacking. pthread_sigmask then
        # calls any handler that is due, and the trace function ends the fork at its first line.
        (child,) = starmap(syscall, [clone])
        if child == 0:
            sys.settrace(lambda *_: os._exit(0))
            _signal.pthread_sigmask(signal.SIG_BLOCK, every_signal)
            sys.settrace(None)
            in_child()
    finally:
        if child == 0 or os.getpid() != parent:  # an old C library caches the parent's id
            os._exit(0)
    if child < 0:
        raise OSError("the system has refused a fork")
    return int(child)


def _read_to_end(descriptor: int, child: int) -> bytes:
    poll = select.poll()
    poll.register(descriptor, select.POLLIN)
    received, deadline = b"", time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        if poll.poll(_POLL_MILLISECONDS):
            more = os.read(descriptor, 1 << 16)
            if not more:
                break
            received += more
        elif _is_asleep(child):
            break
    return received


def _is_asleep(child: int) -> bool:
    """Until its filter is installed, a fork can wait for a lock. No thread is there to release it."""
    with suppress(OSError), open(f"/proc/{child}/stat", "rb") as stat:
        return stat.read().rpartition(b") ")[2].startswith(b"S")
    return False


def _end(child: int) -> float:
    """Return the processor time that the fork has taken."""
    with suppress(ChildProcessError):  # the program collects all its children itself
        ended, _, usage = os.wait4(child, os.WNOHANG)
        if not ended:
            os.kill(child, signal.SIGKILL)
            _, _, usage = os.wait4(child, 0)
        return usage.ru_utime + usage.ru_stime
    return 0


def _messages_in(received: bytes) -> list[Any]:
    stream, messages = io.BytesIO(received), []
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            messages.append(pickle.load(stream))
    return messages


# What follows runs in the fork.

# A stream that is dropped writes what it has buffered, which the process will do too.
_replaced: list[Any] = []


def _work_in_fork(work: Callable[[], Iterable[Any]], sending: int, most_seconds: float) -> None:
    gc.disable()  # a collection would copy every page
    sys.setprofile(None)
    sys.dont_write_bytecode = True
    libc = ctypes.CDLL(None)
    _take_over_signals(libc)
    sending = fcntl.fcntl(sending, fcntl.F_DUPFD, 3)
    _silence()
    _protect_shared_memory(libc)
    rules = _rules(_fill_descriptors(), sending)
    sys.addaudithook(_end_at_special_file)
    signal.setitimer(signal.ITIMER_PROF, most_seconds)
    _install(libc, rules)
    for message in work():
        os.write(sending, pickle.dumps(message))


def _take_over_signals(libc: Any) -> None:
    """The program's handlers must not run here, and an end by a signal could dump core."""
    ending = {signal.SIGSYS, signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT, signal.SIGPROF}
    for number in ending:
        libc.signal(int(number), libc._exit)
    signal.pthread_sigmask(signal.SIG_SETMASK, signal.valid_signals() - ending)


def _silence() -> None:
    """Let a function that prints or logs go on."""
    nowhere = os.open(os.devnull, os.O_WRONLY)
    for descriptor in (1, 2):
        os.dup2(nowhere, descriptor)
    _replaced.extend((sys.stdout, sys.stderr))
    sys.stdout = sys.stderr = open(1, "w", encoding="utf-8", errors="replace", closefd=False)  # noqa: SIM115
    if "logging" in sys.modules:
        sys.modules["logging"].Logger._log = lambda *_, **__: None


def _protect_shared_memory(libc: Any) -> None:
    """A write to a mapped file or to a multiprocessing.Value takes no system call."""
    with open("/proc/self/maps", "rb") as maps:
        for line in maps:
            addresses, permissions, _ = line.split(b" ", 2)
            if permissions.endswith(b"s") and b"w" in permissions:
                start, end = (int(address, 16) for address in addresses.split(b"-"))
                _check(libc.mprotect(ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.PROT_READ))


def _fill_descriptors() -> int:
    """Return a number that parts the descriptors which are shared with the process from those opened later."""
    highest = max(map(int, os.listdir("/proc/self/fd")))
    while os.open(os.devnull, os.O_RDONLY) < highest:
        pass
    return highest


def _end_at_special_file(event: str, arguments: tuple[Any, ...]) -> None:
    """Reading takes data out of a pipe or a device, and the kernel's own files tell of the process."""
    if event == "open" and not isinstance(arguments[0], int):
        path = os.path.realpath(os.fsdecode(arguments[0]))
        if path.startswith(("/proc/", "/sys/", "/dev/")) or os.path.exists(path) and not os.path.isfile(path):
            os._exit(0)


class _Rule(NamedTuple):
    """The action applies to a call if the low half of an argument, under a mask, passes a test against a value."""

    call: str
    argument: int = 0
    value: int = 0
    mask: int = 0xFFFFFFFF
    test: int = _IF_EQUAL
    action: int = _ALLOW


def _rules(last_shared: int, sending: int) -> list[_Rule]:
    changing = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
    futex_wake, futex_command, is_terminal = 1, 0x7F, (0x5401, 0x802C542A)
    return [
        *(_Rule(call, mask=0) for call in _HARMLESS),
        # These would move the position of a shared file, or take what the process is to receive.
        *(_Rule(call, 0, last_shared, test=_IF_GREATER) for call in ("read", "lseek", "getdents64")),
        *(_Rule("write", 0, descriptor) for descriptor in (1, 2, sending)),
        _Rule("open", 1, mask=changing),
        _Rule("openat", 2, mask=changing),
        _Rule("mmap", 3, mask=mmap.MAP_SHARED),
        _Rule("futex", 1, futex_wake, futex_command),
        *(_Rule("fcntl", 1, command) for command in (fcntl.F_GETFD, fcntl.F_SETFD, fcntl.F_GETFL, fcntl.F_GETLK)),
        # SQLite locks a file to read it. It is told that it has the lock, which would hold up a worker that writes.
        _Rule("fcntl", 1, fcntl.F_SETLK, action=_ERRNO),
        *(_Rule("ioctl", 1, request, action=_ERRNO | errno.ENOTTY) for request in is_terminal),
    ]


def _install(libc: Any, rules: list[_Rule]) -> None:
    column, architecture = _MACHINES[os.uname().machine]
    at_number, at_architecture, at_arguments = 0, 4, 16
    # An instruction is its code, how many to skip if a test holds and if it does not, and an operand.
    program = [(_LOAD, 0, 0, at_architecture), (_IF_EQUAL, 1, 0, architecture), (_RETURN, 0, 0, _TRAP)]
    for rule in rules:
        number = _NUMBERS[rule.call][column]
        if number is not None:
            program += [(_LOAD, 0, 0, at_number), (_IF_EQUAL, 0, 4, number)]
            program += [(_LOAD, 0, 0, at_arguments + 8 * rule.argument), (_AND, 0, 0, rule.mask)]
            program += [(rule.test, 0, 1, rule.value), (_RETURN, 0, 0, rule.action)]
    program.append((_RETURN, 0, 0, _TRAP))

    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *instruction) for instruction in program))
    header = struct.pack("HP", len(program), ctypes.addressof(code))
    no_new_privileges, set_filter, for_all_threads = 38, 1, 1
    _check(libc.prctl(*map(ctypes.c_long, (no_new_privileges, 1, 0, 0, 0))))
    arguments = _NUMBERS["seccomp"][column] or 0, set_filter, for_all_threads
    _check(libc.syscall(*map(ctypes.c_long, arguments), header))


def _check(result: int) -> None:
    if result != 0:
        raise OSError("the system has no sandbox")
