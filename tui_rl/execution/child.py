"""The process that trains what is not compiled, or draws an env.

It serves its parent over one socket.
"""

import os
import pickle
import signal
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from tui_rl.training.failures import describe_failure


def serve(connection: Connection) -> None:
    trainer: Any = None  # or a camera
    pieces: dict[int, Any] = {}  # a large checkpoint's buffers, and at −1 its content
    with suppress(EOFError, OSError):
        while request := connection.recv_bytes():
            result: Any = None
            failure = None
            try:
                method, args = pickle.loads(request)
                if method == "piece":  # as it is, since pickling would copy it
                    connection.send_bytes(pieces.pop(args[0]) if args[0] < 0 else pieces[args[0]])
                    continue
                if method == "begin":
                    pieces = {}
                    if finished := trainer:
                        trainer = None
                        finished.close()
                        del finished
                    trainer = args[0](*args[1:])
                else:
                    result = getattr(trainer, method)(*args)
                if method == "checkpoint" and result and result.borrowed:
                    pieces = dict(enumerate([result.content, *result.buffers], -1))
                    result = result._replace(content=b"", buffers=range(len(result.buffers)))
            except Exception as error:
                failure = describe_failure(error)
            connection.send((result, failure))
    if trainer:
        trainer.close()


def exit_when_orphaned(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)  # the env may be stuck, and nobody is left to ask it to stop


if __name__ == "__main__":
    # systemd and Slurm signal every process at once, and the parent still wants a checkpoint.
    # Unlike SIG_IGN, a handler is not passed on to programs that an env starts.
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    threading.Thread(target=exit_when_orphaned, args=(os.getppid(),), daemon=True).start()
    serve(Connection(int(sys.argv[1])))
    os._exit(0)
