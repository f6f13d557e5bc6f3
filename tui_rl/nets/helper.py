"""A helper thread that compiled code can hand work to.

A piece of work takes about 0.1 ms, too short to wake a sleeping thread for, so the helper watches
words in memory. Work that it has not taken in time is taken back, so a busy core costs little.
"""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from numba.core import types
from numba.extending import intrinsic

from tui_rl.arrays import zeros
from tui_rl.jit import Compiled, link, unchecked_kernel
from tui_rl.jit.intrinsics import now

EMPTY, OFFERED, TAKEN, DONE = range(4)
SPIN_SECONDS = 5e-3  # after this long without work, the helper sleeps between looks
SLEEP_MICROSECONDS = 50

sched_yield = types.ExternalFunction("sched_yield", types.int32())
usleep = types.ExternalFunction("usleep", types.int32(types.uint32))


@intrinsic
def _replace(typing_context, words, old, new):  # type: ignore[no-untyped-def]
    """If words[0] is `old`, make it `new` and return True. This is atomic, and a memory barrier."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = context.make_array(words)(context, builder, args[0]).data
        return builder.extract_value(builder.cmpxchg(address, args[1], args[2], "seq_cst"), 1)

    return types.boolean(words, types.int64, types.int64), generate


def _place(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    start = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(start, args[1].type.as_pointer())


@intrinsic
def _write(typing_context, memory, value):  # type: ignore[no-untyped-def]
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[1], _place(context, builder, signature, args))

    return types.none(memory, value), generate


@intrinsic
def _read(typing_context, memory, example):  # type: ignore[no-untyped-def]
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_place(context, builder, signature, args))

    return example(memory, example), generate


class Handover(Compiled):
    """Passes a message to the helper, and one back: tuples of numbers and borrowed arrays."""

    def __init__(self) -> None:
        self.is_helped = False
        self.state, self._message = zeros(8, dtype=np.int64), zeros(64, dtype=np.int64)

    def offer(self, message: Any) -> None:
        _write(self._message, message)
        _replace(self.state, EMPTY, OFFERED)

    @unchecked_kernel
    def was_done(self) -> bool:
        """Wait for the helper if it took the offer. If it did not, the caller must do the work."""
        while self.state[0] != EMPTY and not _replace(self.state, OFFERED, EMPTY):
            if _replace(self.state, DONE, EMPTY):
                return True
            sched_yield()
        return False

    def read(self, example: Any) -> Any:
        """The latest message, which must have the example's types."""
        return _read(self._message, example)

    def take(self) -> bool:
        return self.state[0] == OFFERED and _replace(self.state, OFFERED, TAKEN)

    def finish(self, message: Any) -> None:
        _write(self._message, message)
        _replace(self.state, TAKEN, DONE)


class Client(Compiled):
    """Anything with a `handover`, and a method `help` that does what was offered there."""

    def __init__(self, owner: Any) -> None:
        self.handover, self.help = owner.handover, link(owner.help)


class Helper(Compiled):
    def __init__(self, owners: Sequence[Any]) -> None:
        self.clients = [Client(owner) for owner in owners]

    def run(self) -> None:
        with suppress(Exception):
            self.serve()
        for client in self.clients:  # work that failed is handed back, to fail where it is reported
            if client.handover.state[0] == TAKEN:
                client.handover.state[0] = OFFERED

    @unchecked_kernel
    def serve(self) -> None:
        worked = now()
        while self.clients[0].handover.is_helped:
            for k in range(len(self.clients)):
                if self.clients[k].handover.take():
                    self.clients[k].help()
                    worked = now()
            if now() - worked < SPIN_SECONDS:
                sched_yield()
            else:
                usleep(SLEEP_MICROSECONDS)


@contextmanager
def helping(owners: Sequence[Any]) -> Iterator[None]:
    """A helper for these, whose thread lasts no longer than the block."""
    helper = Helper(owners)
    helper.serve()  # returns at once: only to compile it here, where an error shows
    thread = threading.Thread(target=helper.run, name="second core", daemon=True)
    for owner in owners:
        owner.handover.is_helped = True
    thread.start()
    try:
        yield
    finally:
        for owner in owners:
            owner.handover.is_helped = False
        thread.join()
