lull_add_library(job
  DESCRIPTION "Active messages between ranks"
  HEADERS job.h
  SOURCES
    ../host/bell.c ../host/link.c ../host/meet.c
    backlog.c collective.c job.c receive.c send.c startup.c
    shm/shm.c)
