"""A machine under QEMU's software emulation, with a power plug, USB ports and a root shell."""

import base64
import contextlib
import datetime
import json
import shlex
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from tests.support.waiting import wait_for

SERVER = "10.0.2.100"  # the only address outside that the guest can reach
PATIENCE_S = 300
_END = "--- exit code"
_KEYS = {"#": "ret"}
# QEMU's name for it, the board, the processor and the console. The first processor is a Pi 4's.
_ARCHITECTURES = {
    "arm64": ("aarch64", "virt", "cortex-a72", "ttyAMA0"),
    "amd64": ("x86_64", "q35", "Nehalem", "ttyS0"),
}


class Machine:
    """Its disk is an overlay, so `base` never changes. `forwards` maps ports of SERVER to loopback ports."""

    def __init__(self, folder, image, forwards, base=None):
        self.disk, self.console = folder / "disk.qcow2", folder / "console.log"
        self._image, self._forwards = image, forwards
        self._process = None
        self._sockets = contextlib.ExitStack()
        backing = ["-b", base or image / "disk", "-F", "qcow2" if base else "raw"]
        subprocess.run(["qemu-img", "create", "-q", "-f", "qcow2", *backing, self.disk], check=True)

    def power_on(self, hardware_clock, network, serial_lines, lan=None, https_port=None, join_code=""):
        """The processor waits for `resume`. Without a time for `hardware_clock`, the kernel finds none.

        `lan` is a cable to one other machine: our address, and the loopback ports of our end and of theirs.
        """
        emulator, board, processor, console = _ARCHITECTURES[(self._image / "arch").read_text().strip()]
        self._socket_folder = sockets = Path(self._sockets.enter_context(tempfile.TemporaryDirectory()))
        # With fixed addresses, QEMU can use again what it has translated.
        kernel_options = f"norandmaps nokaslr mitigations=off console={console} quiet panic=-1 audit=0"
        kernel_options += f" net.ifnames=0 no_timer_check join_code={join_code}"
        cable = []
        if lan:
            address, ours, theirs = lan
            kernel_options += f" lan_address={address}"
            cable = [
                ("-netdev", f"socket,id=lan,localaddr=127.0.0.1:{ours},udp=127.0.0.1:{theirs}"),
                ("-device", f"virtio-net-pci,netdev=lan,romfile=,mac=52:54:00:00:00:{address[-2:]}"),
            ]
        if hardware_clock is None:
            kernel_options += " initcall_blacklist=pl031_driver_init"
        forwards = ",".join(
            f"guestfwd=tcp:{SERVER}:{inside}-cmd:socat - TCP:127.0.0.1:{outside}"
            for inside, outside in self._forwards.items()
        )
        if https_port:
            forwards += f",hostfwd=tcp:127.0.0.1:{https_port}-:443"
        shell_log = f"logfile={self.disk.with_name('shell.log')},logappend=on"
        options = [
            ("-machine", board),
            ("-accel", "tcg"),
            ("-cpu", processor),
            ("-m", "1024"),
            ("-display", "none"),
            ("-kernel", self._image / "kernel"),
            ("-initrd", self._image / "initrd"),
            ("-append", kernel_options),
            ("-rtc", f"base={datetime.datetime.fromtimestamp(hardware_clock or 0, datetime.UTC):%FT%T}"),
            # The host keeps running, so it need not flush. What the guest has not written out is still lost.
            ("-drive", f"file={self.disk},if=virtio,cache=unsafe"),
            ("-netdev", f"user,id=net,restrict=on,ipv6=off,{forwards}"),
            ("-device", "virtio-net-pci,netdev=net,romfile="),
            *cable,
            ("-device", "qemu-xhci,p2=8,p3=0"),
            ("-chardev", f"file,id=console,path={self.console},append=on"),
            ("-serial", "chardev:console"),
            ("-qmp", f"unix:{sockets}/monitor,server=on,wait=off"),
            ("-qtest", f"unix:{sockets}/pins,server=on,wait=off"),
            ("-qtest-log", "none"),
            ("-chardev", f"socket,id=shell,path={sockets}/shell,server=on,wait=off,{shell_log}"),
            ("-device", "virtio-serial-pci,max_ports=2"),
            ("-device", "virtserialport,chardev=shell"),
            *(("-chardev", f"serial,id={name},path={path}") for name, path in serial_lines.items()),
        ]
        words = [word for option in options for word in option]
        self._process = subprocess.Popen(
            [f"qemu-system-{emulator}", "-nodefaults", "-no-reboot", "-S", *words]
        )
        self._monitor, self._shell = (self.connect(name) for name in ("monitor", "shell"))
        self._shell_ready = False
        self._monitor.readline()
        self.monitor("qmp_capabilities")
        self.set_network(network)

    def resume(self):
        self.monitor("cont")

    def cut_power(self):
        if self._process:
            self._process.kill()
            self._process.wait()
        self._sockets.close()

    def connect(self, name):
        """One of QEMU's sockets, as a file of lines. It ends with the power."""
        connection = self._sockets.enter_context(socket.socket(socket.AF_UNIX))
        path = str(self._socket_folder / name)
        wait_for(lambda: self._process.poll() is not None or not connection.connect_ex(path), "QEMU", 60)
        assert self._process.poll() is None, "QEMU did not start"
        connection.settimeout(PATIENCE_S)
        return Lines(connection)

    def monitor(self, command, **arguments):
        self._monitor.write(json.dumps({"execute": command, "arguments": arguments}))
        while "event" in (answer := json.loads(self._monitor.readline())):
            pass
        assert "error" not in answer, answer
        return answer["return"]

    def set_network(self, up):
        self.monitor("set_link", name="net", up=up)

    def plug(self, name, **device):
        self.monitor("device_add", id=f"usb-{name}", **device)

    def unplug(self, name):
        # QEMU 7.2 crashes if a byte reaches an adapter as it is removed, so the line falls silent first.
        self.monitor("stop")
        time.sleep(0.5)
        self.monitor("device_del", id=f"usb-{name}")
        self.resume()

    def type_keys(self, keys):
        for key in keys:
            self.monitor("send-key", keys=[{"type": "qcode", "data": _KEYS.get(key, key)}])

    def run(self, command, check=True, patience_s=PATIENCE_S):
        """What a shell command prints. This waits for the boot."""
        self._shell.connection.settimeout(patience_s)
        while not self._shell_ready:
            self._shell_ready = self._shell.readline() == "ready"
        self._shell.write(f'bash -ec {shlex.quote(command)} </dev/null; printf "\\n%s %s\\n" "{_END}" $?')
        lines = []
        while not (line := self._shell.readline()).startswith(_END):
            lines.append(line)
        output = "\n".join(lines).strip()
        assert not check or line == f"{_END} 0", f"{command}\n{output}\n{line}"
        return output

    def write(self, path, data):
        self.run(f"umask 027; echo {base64.b64encode(data).decode()} | base64 --decode >{path}")


class Lines:
    def __init__(self, connection):
        self.connection, self._waiting = connection, b""

    def write(self, line):
        self.connection.sendall(f"{line}\n".encode())

    def readline(self):
        while b"\n" not in self._waiting:
            if not (data := self.connection.recv(65536)):
                raise ConnectionError("the machine is off")
            self._waiting += data
        line, _, self._waiting = self._waiting.partition(b"\n")
        return line.decode(errors="replace").rstrip()
