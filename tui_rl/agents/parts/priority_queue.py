"""A binary heap in which an item's priority can be raised."""

import numpy as np

from tui_rl.jit import Compiled


class PriorityQueue(Compiled):
    """Of whole numbers below `size`. Each is in it once at most, at its highest priority."""

    def __init__(self, size: int) -> None:
        self.heap, self.length = np.zeros(size, np.int32), 0
        self.priority, self.place = np.zeros(size), np.full(size, -1, np.int32)

    def push(self, item: int, priority: float) -> None:
        place = int(self.place[item])
        if place < 0:
            place = self.length
            self.length += 1
        elif priority <= self.priority[item]:
            return
        self.priority[item] = priority
        while place > 0 and self.priority[self.heap[(place - 1) // 2]] < priority:
            self.put(self.heap[(place - 1) // 2], place)
            place = (place - 1) // 2
        self.put(item, place)

    def pop(self) -> int:
        """The item of highest priority."""
        if not self.length:
            raise IndexError("the priority queue is empty")
        self.length -= 1
        top, last, place = self.heap[0], self.heap[self.length], 0
        while 2 * place + 1 < self.length:
            child = 2 * place + 1
            if child + 1 < self.length:
                child += self.priority[self.heap[child + 1]] > self.priority[self.heap[child]]
            if self.priority[self.heap[child]] <= self.priority[last]:
                break
            self.put(self.heap[child], place)
            place = child
        self.put(last, place)
        self.place[top] = -1
        return top

    def put(self, item: int, place: int) -> None:
        self.heap[place], self.place[item] = item, place
