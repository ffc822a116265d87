# lull-bench, the program that `lull bench` executes, and its peers.

if(NOT TARGET lull-cli)
  if(LULL_BUILD_PEERS)
    message(FATAL_ERROR "LULL_BUILD_PEERS needs the lull tool (LULL_CLI)")
  endif()
  return()
endif()

# The subjects' side of the harness. The peers link it too, so it does not use lull.
add_library(lull-bench-participant STATIC
  harness/participant/barrier_loop.c harness/participant/channel.c
  harness/participant/pattern_loop.c
  harness/participant/collective_loop.c harness/participant/leader.c harness/participant/lock_loop.c
  harness/participant/participant.c harness/participant/protocol.c harness/participant/stop_loop.c
  harness/participant/util.c)
target_include_directories(lull-bench-participant PUBLIC .)
target_link_libraries(lull-bench-participant PUBLIC Threads::Threads)

# The code that turns samples into figures. The tests link it too.
add_library(lull-bench-results STATIC harness/metric.c harness/results.c harness/stats.c)
target_link_libraries(lull-bench-results PUBLIC lull-bench-participant PkgConfig::LULL_CLI m)

add_executable(lull-bench
  main.c

  harness/case.c harness/compare.c harness/fake_cgroup.c harness/host.c harness/launch.c
  harness/matrix.c harness/regime.c harness/results_file.c harness/run.c harness/session.c
  harness/table.c harness/team.c harness/trial.c

  subjects/accesses.c subjects/clock.c subjects/collectives.c subjects/copies.c subjects/engine.c
  subjects/fixed.c subjects/job.c subjects/pool.c subjects/registry.c subjects/requests.c
  subjects/locks.c subjects/scale.c subjects/signals.c
  subjects/stream.c subjects/traced.c subjects/waits.c subjects/world.c

  suites/adapters.c suites/barrier.c suites/change.c suites/clock.c suites/collectives.c
  suites/contend.c suites/harm.c suites/harm_threads.c suites/job.c suites/lammps.c suites/lock.c
  suites/messages.c suites/mpi.c suites/network.c suites/openmp.c suites/peers.c suites/pingpong.c
  suites/poll.c suites/pool.c suites/progress.c suites/quota.c suites/registry.c suites/regret.c
  suites/patterns.c suites/scale.c
  suites/safepoint.c suites/segment.c suites/threaded.c suites/trace.c suites/wait.c)
target_include_directories(lull-bench PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(lull-bench PRIVATE lull-bench-results lull-cli-common lull::job)

# The program finds the libraries and the tool by relative paths, so an installed tree can be moved.
file(RELATIVE_PATH bench_to_lib ${CMAKE_INSTALL_FULL_LIBEXECDIR}/lull ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH bench_to_bin ${CMAKE_INSTALL_FULL_LIBEXECDIR}/lull ${CMAKE_INSTALL_FULL_BINDIR})
set_target_properties(lull-bench PROPERTIES INSTALL_RPATH $ORIGIN/${bench_to_lib}
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/lull)
set_property(SOURCE harness/launch.c PROPERTY COMPILE_DEFINITIONS LULL_BENCH_TO_BIN="${bench_to_bin}"
             LULL_JOB_HAS_OFI=$<BOOL:${LULL_JOB_OFI_FOUND}>)
install(TARGETS lull-bench DESTINATION ${CMAKE_INSTALL_LIBEXECDIR}/lull)

# Building the tool alone must still give a working `lull bench`.
add_dependencies(lull-cli lull-bench)

if(LULL_BUILD_PEERS)
  add_subdirectory(peers)
endif()
