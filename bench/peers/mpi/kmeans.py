#!/usr/bin/python3
"""k-means with mpi4py and NumPy. Each trial continues for `steps` steps and reports a checksum."""

import os
import socket
import sys
import time
import zlib

import numpy as np
from mpi4py import MPI

POINTS = 2000
DIMENSIONS = 32
CLUSTERS = 16
EXCHANGED_POINTS = 100

WORLD = MPI.COMM_WORLD


class Clustering:
    def __init__(self) -> None:
        self.points = np.random.default_rng(WORLD.rank).random((POINTS, DIMENSIONS))
        self.centres = WORLD.bcast(self.points[:CLUSTERS].copy())

    def step(self) -> None:
        """Waits in a collective on a buffer, one on pickled objects, and a neighbour exchange."""
        distances = (self.centres ** 2).sum(axis=1) - 2 * self.points @ self.centres.T
        members = np.eye(CLUSTERS)[distances.argmin(axis=1)]
        sums = members.T @ self.points
        WORLD.Allreduce(MPI.IN_PLACE, sums)
        counts = WORLD.allreduce(members.sum(axis=0))
        if counts.sum() != POINTS * WORLD.size:
            sys.exit("kmeans: points were lost")
        self.centres = sums / np.maximum(counts, 1)[:, np.newaxis]
        WORLD.Sendrecv_replace(self.points[:EXCHANGED_POINTS],
                               dest=(WORLD.rank + 1) % WORLD.size,
                               source=(WORLD.rank - 1) % WORLD.size)


def parse(words: list[str]) -> dict[str, str]:
    return dict(word.split("=", 1) for word in words if "=" in word)


def main() -> None:
    """Speaks the harness's protocol, which docs/internals/benchmarks.md describes."""
    clustering = Clustering()
    with socket.socket(socket.AF_UNIX) as harness:
        harness.connect("\0" + parse(sys.argv)["control"])
        harness.sendall(f"ready party={WORLD.rank} thread={os.getpid()}\n".encode())
        for line in harness.makefile():
            if line.startswith("quit"):
                return
            trial = parse(line.split())
            time.sleep(max(0, int(trial["start"]) - time.monotonic_ns()) / 1e9)
            cpu = time.thread_time_ns()
            for _ in range(int(trial["steps"])):
                clustering.step()
            harness.sendall(f"done cpu={time.thread_time_ns() - cpu} left={time.monotonic_ns()} "
                            f"state={zlib.crc32(clustering.centres.tobytes())}\n".encode())
    os._exit(1)


if __name__ == "__main__":
    main()
