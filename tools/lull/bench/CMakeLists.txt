# What every subject links, the peers too. It does not use lull.
add_library(lull-bench-party STATIC party/basics.c party/lead.c party/link.c party/meet.c
                                    party/party.c party/stops.c party/together.c party/words.c)
target_include_directories(lull-bench-party PUBLIC .)
target_link_libraries(lull-bench-party PUBLIC Threads::Threads)

# The arithmetic, which the tests link too.
add_library(lull-bench-results STATIC metric.c results.c stats.c)
target_link_libraries(lull-bench-results PUBLIC lull-bench-party PkgConfig::LULL_CLI m)

target_sources(lull-cli PRIVATE
  bench.c case.c cgroup.c compare.c host.c launch.c load.c regime.c run.c session.c table.c turn.c
  subjects/clock.c subjects/engine.c subjects/fixed.c subjects/job.c subjects/subjects.c
  subjects/requests.c subjects/stream.c subjects/waits.c
  subjects/pool.c suites/pool.c
  subjects/accesses.c subjects/collectives.c subjects/copies.c
  suites/collectives.c suites/network.c suites/segment.c
  suites/adapters.c suites/contend.c
  subjects/traced.c suites/trace.c
  subjects/world.c suites/safepoint.c
  suites/barrier.c suites/change.c suites/clock.c suites/job.c suites/messages.c suites/peers.c
  suites/pingpong.c suites/poll.c suites/progress.c suites/quota.c suites/regret.c suites/suites.c)
target_sources(lull-cli PRIVATE matrix.c suites/harm.c suites/lammps.c suites/mpi.c)
target_link_libraries(lull-cli PRIVATE lull-bench-results lull::job)
target_compile_definitions(lull-cli PRIVATE LULL_JOB_HAS_OFI=$<BOOL:${LULL_JOB_OFI_FOUND}>)
