# libfabric and PMIx are loaded when a job needs them, so the build takes only their headers.
lull_optional_part(LULL_JOB_OFI "jobs across hosts" libfabric)
lull_optional_part(LULL_JOB_PMIX "starting jobs by mpirun or srun" pmix>=4.2)

set(LULL_JOB_OFI_FOUND ${LULL_JOB_OFI_FOUND} PARENT_SCOPE)
set(LULL_JOB_PMIX_FOUND ${LULL_JOB_PMIX_FOUND} PARENT_SCOPE)

set(sources ofi/absent.c)
if(LULL_JOB_OFI_FOUND)
  set(sources ../adapters/adapter.c ../adapters/ofi.c ofi/access.c ofi/close.c ofi/devices.c ofi/library.c
              ofi/ofi.c ofi/post.c ofi/rail.c ofi/receive.c ofi/send.c ofi/wire.c)
  # The adapter's own source, under a name that cannot clash with liblull-ofi's.
  set_source_files_properties(../adapters/ofi.c ofi/rail.c PROPERTIES COMPILE_DEFINITIONS
                              "lull_ofi_add=lull_job_ofi_add;fi_strerror=lull_fabric_strerror")
endif()
if(LULL_JOB_PMIX_FOUND)
  list(APPEND sources pmix.c)
else()
  list(APPEND sources pmix_absent.c)
endif()

lull_add_library(job
  DESCRIPTION "Active messages, put and get, and collectives between ranks"
  HEADERS job.h
  MAP ${CMAKE_CURRENT_SOURCE_DIR}/job.map
  LINK ${CMAKE_DL_LIBS}
  SOURCES
    ../host/arrival.c ../host/bell.c ../host/link.c ../host/meet.c
    backlog.c collective.c directory.c fate.c job.c join.c lifeline.c paths.c receive.c reduce.c
    relay.c segment.c send.c startup.c step.c
    shm/copy.c shm/shm.c ${sources})
target_include_directories(lull-job-objects SYSTEM PRIVATE ${LULL_JOB_OFI_INCLUDE_DIRS}
                           ${LULL_JOB_PMIX_INCLUDE_DIRS})
