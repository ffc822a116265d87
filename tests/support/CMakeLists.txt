target_sources(lull-test-support PRIVATE team.c files.c process.c)

# An object library, since nothing but the linker's wrapping refers to the wrappers.
add_library(lull-test-kernel OBJECT kernel.c)
target_link_libraries(lull-test-kernel PUBLIC lull-test-support)
foreach(symbol epoll_wait eventfd_write sched_yield syscall)
  target_link_options(lull-test-kernel INTERFACE LINKER:--wrap=${symbol})
endforeach()
