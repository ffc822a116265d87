"""Usage: limits.py MODULE

Uses NumPy and a module with OpenMP, while threadpoolctl lists their runtimes and limits them."""

import ctypes
import hashlib
import sys

import numpy
import threadpoolctl

module = ctypes.CDLL(sys.argv[1])
matrix = numpy.random.default_rng(1).normal(size=(160, 160))
for limit in 1, 3, 2:
    with threadpoolctl.threadpool_limits(limit):
        print(sorted((pool["internal_api"], pool["num_threads"])
                     for pool in threadpoolctl.threadpool_info()))
        print(module.module_run(), hashlib.sha256((matrix @ matrix).tobytes()).hexdigest())
print("done")
