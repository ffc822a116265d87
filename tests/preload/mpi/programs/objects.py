"""mpi4py on two ranks. With an argument, rank 0 goes on only once it has seen rank 1 sleep."""

import importlib
import os
import re
import sys
import time
from pathlib import Path

MPI = importlib.import_module("mpi4py.MPI")
world = MPI.COMM_WORLD
waiter = world.bcast(os.getpid(), root=1)


def print_line(text: str) -> None:
    os.write(1, f"{world.rank} {text}\n".encode())


def count_sleeps() -> int:
    status = Path(f"/proc/{waiter}/status").read_text()
    return int(re.findall(r"\nvoluntary_ctxt_switches:\s*(\d+)", status)[0])


def await_peer_sleeps() -> None:
    if world.rank == 0 and len(sys.argv) > 1:
        enough = count_sleeps() + 8
        while count_sleeps() < enough:
            time.sleep(0.0005)


def poll() -> None:
    test = world.Ibarrier().Test
    while not test():
        pass


await_peer_sleeps()
print_line(world.allreduce(0.1 * (world.rank + 1)).hex())
await_peer_sleeps()
print_line(repr(world.sendrecv({"from": world.rank}, dest=1 - world.rank)))
poll()
try:
    world.Send(b"x", dest=2)
except MPI.Exception as error:
    print_line(f"error class {error.Get_error_class()}")
print_line("done")
