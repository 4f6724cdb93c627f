"""`door-gateway` in a process of its own, forked from one that has done the slow imports.

A test about the start itself, such as what it imports or how much memory it takes, must use `subprocess`.
"""

import atexit
import contextlib
import functools
import gc
import importlib
import json
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path


@functools.cache
def _parent(side):
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        process = subprocess.Popen([sys.executable, "-P", __file__, side], stdin=theirs)
    atexit.register(lambda: (ours.close(), process.wait()))
    return ours


class Forked:
    """Like `subprocess.Popen`, with files for the three streams."""

    def __init__(self, words, stdin, stdout, stderr, *, env=None, cwd=None):
        self.args, self.returncode = ["door-gateway", *map(str, words)], None
        request = json.dumps([self.args, dict(env or os.environ), str(cwd or Path.cwd())]).encode()
        reading, writing = os.pipe()
        parent = _parent("cloud" if words[0] in ("fleet", "assistant", "demo") else "store")
        socket.send_fds(parent, [request], [writing, stdin.fileno(), stdout.fileno(), stderr.fileno()])
        os.close(writing)
        self._news = os.fdopen(reading, "rb", buffering=0)
        self.pid = int(self._news.readline())

    def poll(self, timeout=0):
        if self.returncode is None and select.select([self._news], [], [], timeout)[0]:
            with self._news:
                self.returncode = int(self._news.readline())
        return self.returncode

    def wait(self, timeout=None):
        if self.poll(timeout) is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            try:
                os.kill(self.pid, number)
            except ProcessLookupError:
                self.wait()

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


@contextlib.contextmanager
def running(*words, stdout):
    with Path(os.devnull).open() as nothing:
        process = Forked(words, nothing, stdout, sys.__stderr__)
    try:
        yield process
    finally:
        process.terminate()
        if process.poll(15) is None:
            process.kill()
            process.wait()


def run(*words, typed="", **options):
    """Like `subprocess.run` with the output captured as text."""
    with (
        tempfile.TemporaryFile("w+") as stdin,
        tempfile.TemporaryFile("w+") as out,
        tempfile.TemporaryFile("w+") as err,
    ):
        stdin.write(typed)
        stdin.seek(0)
        process = Forked(words, stdin, out, err, **options)
        try:
            process.wait(150)
        finally:
            process.kill()
        out.seek(0)
        err.seek(0)
        return subprocess.CompletedProcess(process.args, process.returncode, out.read(), err.read())


def _serve():
    """Returns only in a new process that is to run the command."""
    requests = socket.socket(fileno=0)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        request, descriptors, *_ = socket.recv_fds(requests, 1 << 20, 4)
        if not request:
            os._exit(0)
        if os.fork() == 0:
            break
        for descriptor in descriptors:
            os.close(descriptor)
    requests.detach()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    news, *streams = descriptors
    if pid := os.fork():  # Only a parent learns how a process ended.
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the command
        try:
            os.write(news, b"%d\n" % pid)
            os.write(news, b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        finally:
            os._exit(0)
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
    for descriptor in descriptors:
        os.close(descriptor)
    sys.argv, env, cwd = json.loads(request)
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    time.tzset()


if __name__ == "__main__":
    from gateway import cli

    cloud = sys.argv[1] == "cloud"
    commands = [f"cli.{each}" for each in cli.MODULES if each.startswith("cloud") == cloud]
    store = "edge.service", "edge.transports.mqtt", "edge.transports.https"
    for name in ("cli.app", *commands, *(("demo.console", "demo.page") if cloud else store)):
        importlib.import_module(f"gateway.{name}")
    gc.freeze()
    _serve()
    cli.main()
