# libfabric and PMIx are loaded when a job needs them, so the build takes only their headers.
lull_optional_part(LULL_JOB_OFI "jobs across hosts" libfabric)
lull_optional_part(LULL_JOB_PMIX "starting jobs by mpirun or srun" pmix>=4.2)

set(LULL_JOB_OFI_FOUND ${LULL_JOB_OFI_FOUND} PARENT_SCOPE)
set(LULL_JOB_PMIX_FOUND ${LULL_JOB_PMIX_FOUND} PARENT_SCOPE)

set(sources transport/ofi/absent.c)
if(LULL_JOB_OFI_FOUND)
  set(sources ../adapters/adapter.c ../adapters/ofi.c transport/ofi/access.c transport/ofi/close.c transport/ofi/devices.c transport/ofi/library.c
              transport/ofi/ofi.c transport/ofi/post.c transport/ofi/rail.c transport/ofi/receive.c transport/ofi/send.c transport/ofi/wire.c)
  # The adapter's own source, under a name that cannot clash with liblull-ofi's.
  set_source_files_properties(../adapters/ofi.c transport/ofi/rail.c PROPERTIES COMPILE_DEFINITIONS
                              "lull_ofi_add=lull_job_ofi_add;fi_strerror=lull_fabric_strerror")
endif()
if(LULL_JOB_PMIX_FOUND)
  list(APPEND sources bootstrap/pmix.c)
else()
  list(APPEND sources bootstrap/pmix_absent.c)
endif()

lull_add_library(job
  DESCRIPTION "Active messages, put and get, and collectives between ranks"
  HEADERS job.h
  MAP ${CMAKE_CURRENT_SOURCE_DIR}/job.map
  LINK ${CMAKE_DL_LIBS}
  SOURCES
    job.c join.c

    bootstrap/directory.c bootstrap/paths.c bootstrap/startup.c

    failure/failure.c failure/liveness.c

    messaging/backlog.c messaging/receive.c messaging/send.c

    rma/segment.c

    collectives/collective.c collectives/inter_node.c collectives/intra_node.c collectives/reduce.c

    transport/shm/copy.c transport/shm/shm.c

    ${sources})
target_sources(lull-job PRIVATE $<TARGET_OBJECTS:lull-node-objects>)
target_sources(lull-job-static PRIVATE $<TARGET_OBJECTS:lull-node-objects>)
target_include_directories(lull-job-objects SYSTEM PRIVATE ${LULL_JOB_OFI_INCLUDE_DIRS}
                           ${LULL_JOB_PMIX_INCLUDE_DIRS})
