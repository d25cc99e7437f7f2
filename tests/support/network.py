"""A network namespace with loopback alone, whose listening sockets the test process serves."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

# Runs inside the namespace and hands out one listening socket for each byte that it is sent.
HOLDER = """
import socket, subprocess
subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
channel = socket.socket(fileno=0)
while channel.recv(1):
    with socket.create_server(("127.0.0.1", 0), backlog=64) as listener:
        socket.send_fds(channel, [b"x"], [listener.fileno()])
"""


class Network:
    def __init__(self):
        self._channel, theirs = socket.socketpair()
        as_root = os.geteuid() == 0
        unshare = ["unshare", "--net", *([] if as_root else ["--map-root-user"])]
        path = {"PATH": os.environ["PATH"] + ":/usr/sbin:/sbin"}
        with theirs:
            self._holder = subprocess.Popen([*unshare, sys.executable, "-Ic", HOLDER], stdin=theirs, env=path)
        self.listen().close()  # the namespace is ready, or this raises
        self._name = os.readlink(f"/proc/{self._holder.pid}/ns/net")
        assert self._name != os.readlink("/proc/self/ns/net")
        user = [] if as_root else ["--user", "--preserve-credentials"]
        self.enter = ["nsenter", f"--target={self._holder.pid}", "--net", *user, "--"]  # put before a command

    def listen(self):
        """Return a new listening socket on the namespace's 127.0.0.1."""
        self._channel.send(b"x")
        _, descriptors, _, _ = socket.recv_fds(self._channel, 1, 1)
        if not descriptors:
            raise OSError("cannot create a network namespace")
        return socket.socket(fileno=descriptors[0])

    def processes(self):
        """Return the ids of the live processes that were started in the namespace."""
        found = []
        for link in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if os.readlink(link / "ns/net") == self._name and int(link.name) != self._holder.pid:
                    found.append(int(link.name))
        return found

    def close(self):
        for pid in self.processes():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self._channel.close()
        self._holder.wait()
