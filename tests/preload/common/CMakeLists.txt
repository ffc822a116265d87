lull_test(shared_memory LINK lull-preload-stats)
