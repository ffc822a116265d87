#!/usr/bin/python3
"""Whole programs in Python. Each trial runs `steps` steps and reports a checksum of the result.

The build copies this file under two names. As `numpy-products` it multiplies matrices, and as
`boosting-libgomp` it trains scikit-learn's gradient boosting.
"""

import importlib
import os
import socket
import sys
import time
import zlib

import numpy as np

MATRIX_SIZE = 160


class Products:
    def __init__(self) -> None:
        self.factor = np.random.default_rng(0).random((MATRIX_SIZE, MATRIX_SIZE))

    def run(self, load: dict[str, str]) -> bytes:
        for _ in range(int(load["steps"])):
            product = self.factor @ self.factor
        return bytes(product.tobytes())


class Boosting:
    def __init__(self) -> None:
        # scikit-learn is imported only here, since the products must run without it.
        self.classifier = importlib.import_module("sklearn.ensemble").HistGradientBoostingClassifier
        datasets = importlib.import_module("sklearn.datasets")
        self.images, self.digits = datasets.load_digits(return_X_y=True)
        # A tiny fit creates the OpenMP team, so that the harness can place its threads.
        self.classifier(max_iter=1, max_leaf_nodes=2).fit(self.images[:64], self.digits[:64] % 2)

    def run(self, load: dict[str, str]) -> bytes:
        """A step grows a tree for each of 10 classes, or a single tree for 2 classes."""
        model = self.classifier(max_iter=int(load["steps"]), random_state=0)
        model.fit(self.images, self.digits % int(load["classes"]))
        return bytes(model.decision_function(self.images).tobytes())


def parse(words: list[str]) -> dict[str, str]:
    return dict(word.split("=", 1) for word in words if "=" in word)


def main() -> None:
    """Speaks the harness's protocol, which docs/internals/benchmarks.md describes."""
    options = parse(sys.argv)
    program: Products | Boosting = (Products() if sys.argv[0].endswith("numpy-products")
                                    else Boosting())
    with socket.socket(socket.AF_UNIX) as harness:
        harness.connect("\0" + options["control"])
        harness.sendall(f"ready party={options['rank']} thread={os.getpid()}\n".encode())
        for line in harness.makefile():
            if line.startswith("quit"):
                return
            trial = parse(line.split())
            time.sleep(max(0, int(trial["start"]) - time.monotonic_ns()) / 1e9)
            cpu = time.process_time_ns()
            result = program.run(trial)
            harness.sendall(f"done cpu={time.process_time_ns() - cpu} left={time.monotonic_ns()} "
                            f"state={zlib.crc32(result)}\n".encode())
    os._exit(1)


if __name__ == "__main__":
    main()
