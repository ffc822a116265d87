lull_add_library(job
  DESCRIPTION "Active messages between ranks"
  HEADERS job.h
  SOURCES
    ../host/bell.c ../host/link.c ../host/meet.c
    backlog.c collective.c directory.c fate.c job.c join.c lifeline.c paths.c receive.c reduce.c
    relay.c segment.c send.c startup.c step.c
    shm/shm.c ofi/absent.c pmix_absent.c)
