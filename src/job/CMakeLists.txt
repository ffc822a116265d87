# libfabric and PMIx are loaded when a job needs them, so the build takes only their headers.
lull_optional_part(LULL_JOB_OFI "jobs across hosts" libfabric)
lull_optional_part(LULL_JOB_PMIX "starting jobs by mpirun or srun" pmix>=3.2)

set(LULL_JOB_OFI_FOUND ${LULL_JOB_OFI_FOUND} PARENT_SCOPE)
set(LULL_JOB_PMIX_FOUND ${LULL_JOB_PMIX_FOUND} PARENT_SCOPE)

set(objects lull-node-objects)
set(sources transport/ofi/absent.c)
if(LULL_JOB_OFI_FOUND)
  set(sources access.c devices.c disconnect.c library.c ofi.c operation.c post.c rail.c receive.c
              send.c starvation.c warning.c wire.c workarounds.c writers.c)
  list(TRANSFORM sources PREPEND transport/ofi/)
  list(APPEND objects lull-adapter-objects lull-ofi-source-objects)
  target_include_directories(lull-ofi-source-objects SYSTEM PRIVATE ${LULL_JOB_OFI_INCLUDE_DIRS})
endif()
if(LULL_JOB_PMIX_FOUND)
  list(APPEND sources bootstrap/pmix.c)
else()
  list(APPEND sources bootstrap/pmix_absent.c)
endif()

configure_file(job.map.in job.map @ONLY)
lull_add_library(job
  DESCRIPTION "Active messages, put and get, and collectives between ranks"
  HEADERS job.h
  MAP ${CMAKE_CURRENT_BINARY_DIR}/job.map
  LINK ${CMAKE_DL_LIBS}
  OBJECTS ${objects}
  SOURCES
    job.c join.c transports.c

    bootstrap/allgather.c bootstrap/directory.c bootstrap/one_host.c bootstrap/paths.c
    bootstrap/pmi.c bootstrap/startup.c

    failure/failure.c failure/listener.c failure/monitor.c

    messaging/backlog.c messaging/partial.c messaging/send.c

    rma/access.c rma/calls.c rma/segment.c rma/watch.c

    collectives/call.c collectives/collective.c collectives/exchange.c collectives/inter_node.c
    collectives/intra_node.c collectives/quiesce.c collectives/redistribute.c collectives/reduce.c
    collectives/attempt.c collectives/scan.c collectives/single_copy.c

    transport/control.c transport/receive.c transport/remote_access.c

    transport/shm/copy.c transport/shm/lane_reader.c transport/shm/lane_writer.c
    transport/shm/overtake.c transport/shm/ring.c transport/shm/shm.c

    ${sources})
target_include_directories(lull-job-objects SYSTEM PRIVATE ${LULL_JOB_OFI_INCLUDE_DIRS}
                           ${LULL_JOB_PMIX_INCLUDE_DIRS})
