"""Refusals at Python's level, for what the kernel does not enforce on this system.

An audit hook stops accidents and ordinary Python. It does not stop native code.
"""

from __future__ import annotations

import errno
import os
import sys
from collections.abc import Callable
from typing import Any

from shapecheck.isolation.limits import ProcessRefusedError

MOST_PROCESSES = 16

_NETWORK = (
    "socket.bind socket.connect socket.sendto socket.sendmsg socket.getaddrinfo "
    "socket.gethostbyname socket.gethostbyaddr socket.getnameinfo"
)
_PROGRAMS = "subprocess.Popen os.exec os.spawn os.posix_spawn os.startfile os.system"
_METADATA = "os.chmod os.chown os.utime os.setxattr os.removexattr"  # Landlock leaves these open
_CHANGES = "os.remove os.rmdir os.mkdir os.truncate"
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC


class _Guard:
    def __init__(self, scratch: str, folders: list[str], files: list[str]) -> None:
        self._writable = [scratch, os.devnull]
        self._listable = [scratch, *folders]
        self._readable = [*self._writable, *files]
        self._pid = os.getpid()
        self._processes = 0

    def network(self, *args: object) -> None:
        raise PermissionError(errno.EACCES, "the network is off while code is being checked")

    def program(self, *args: object) -> None:
        raise ProcessRefusedError("no program can start while code is being checked")

    def fork(self) -> None:
        self._processes += 1
        if self._processes > MOST_PROCESSES or os.getpid() != self._pid:
            raise ProcessRefusedError("the code starts too many processes")

    def kill(self, pid: int, number: int) -> None:
        if pid == os.getppid() or pid < 0:
            raise PermissionError(errno.EPERM, os.strerror(errno.EPERM))

    def change(self, path: Any, *args: object) -> None:
        _require(path, self._writable)

    def move(self, source: Any, target: Any, *args: object) -> None:
        _require(source, self._writable)
        _require(target, self._writable)

    def open(self, path: Any, mode: str | None, flags: int) -> None:
        _require(path, self._writable if flags & _WRITING else self._readable)

    def list(self, path: Any) -> None:
        _require(path or ".", self._listable)


def _require(path: Any, allowed: list[str]) -> None:
    if isinstance(path, int) or path == os.devnull:  # a number is a file that is open already
        return
    real = os.path.normcase(os.path.realpath(os.fsdecode(path))) + os.sep
    if not any(real.startswith(os.path.normcase(root) + os.sep) for root in allowed):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)


def install_guard(
    scratch: str, folders: list[str], files: list[str], kernel_guards_files: bool
) -> None:
    guard = _Guard(scratch, folders, files)
    table: dict[str, Callable[..., None]] = {
        _NETWORK: guard.network,
        _PROGRAMS: guard.program,
        _METADATA: guard.change,
        "os.fork os.forkpty": guard.fork,
        "os.kill": guard.kill,
    }
    if not kernel_guards_files:
        table |= {
            _CHANGES: guard.change,
            "os.rename os.link os.symlink": guard.move,
            "open": guard.open,
            "os.listdir os.scandir": guard.list,
        }
    checks = {event: check for events, check in table.items() for event in events.split()}

    def hook(event: str, args: tuple[Any, ...]) -> None:
        if event in checks:
            checks[event](*args)

    sys.addaudithook(hook)
    os.system = lambda command: 1  # it fails quietly, so that `os.system("clear")` is harmless
