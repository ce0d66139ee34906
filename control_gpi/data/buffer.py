"""The latest samples of a stream, in constant memory."""

import math

import numpy as np

from ..linalg.arrays import Array

_CHUNK_LENGTH = 1024


class SampleBuffer:
    """A ring of rows [t, x, u], of which at least the latest `capacity` are kept.

    A stored row is never overwritten: a full chunk is replaced by a new array. So
    `get_chunks` copies nothing, and another thread may read what it returns.
    """

    def __init__(self, capacity: int, column_count: int) -> None:
        self.capacity = capacity
        self.count = 0
        """The number of rows that were ever appended."""
        chunk_count = math.ceil(capacity / _CHUNK_LENGTH) + 1
        shape = _CHUNK_LENGTH, column_count
        self._chunks = [np.zeros(shape) for _ in range(chunk_count)]

    @property
    def latest_time(self) -> float:
        """The time of the last row, or −inf."""
        if not self.count:
            return -math.inf
        index, offset = self._locate_row(self.count - 1)
        return float(self._chunks[index][offset, 0])

    def append_rows(self, rows: Array) -> None:
        """Store rows. If this is interrupted, it has stored the first of them."""
        while len(rows):
            index, offset = self._locate_row(self.count)
            if not offset:
                self._chunks[index] = np.zeros_like(self._chunks[index])
            length = min(_CHUNK_LENGTH - offset, len(rows))
            self._chunks[index][offset : offset + length] = rows[:length]
            self.count += length
            rows = rows[length:]

    def get_chunks(self, length: int) -> list[Array]:
        """Return views of the latest `length` rows, or of all that are kept."""
        chunks, row = [], self.count - min(length, self.capacity, self.count)
        while row < self.count:
            index, offset = self._locate_row(row)
            chunks.append(self._chunks[index][offset : offset + self.count - row])
            row += len(chunks[-1])
        return chunks

    def _locate_row(self, row: int) -> tuple[int, int]:
        chunk, offset = divmod(row, _CHUNK_LENGTH)
        return chunk % len(self._chunks), offset
