# The PMIx launcher is tested under mpirun, in transport/ofi.
lull_test(directory LINK lull::job-static)
