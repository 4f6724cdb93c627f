"""`door-gateway`, tied to the demo: it stops when its standard input closes, even if the demo is killed."""

import os
import signal
import threading

from gateway.cli import main


def _stop_with_parent() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    main()
