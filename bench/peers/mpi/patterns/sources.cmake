# The patterns' files, which the benchmarks and the tests each build for every MPI library.
set(PATTERN_SOURCES blocking.c common.c file.c master.c patterns.c polling.c ring.c spawn.c
                    stealing.c threads.c windows.c)
list(TRANSFORM PATTERN_SOURCES PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
