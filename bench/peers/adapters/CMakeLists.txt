# The subjects of the `adapters` and `contend` suites. They are separate programs because each links
# a library that lull-bench does not. They connect their queues with the tests' loopback code.
set(loopback ${PROJECT_SOURCE_DIR}/tests/adapters/loopback)

function(lull_adapter_subject name adapter)
  if(TARGET lull::${adapter})
    lull_peer(${name} SOURCES ${ARGN} LINK lull::${adapter})
    target_include_directories(peer-${name} PRIVATE ${loopback})
  endif()
endfunction()

lull_adapter_subject(lull-ofi ofi ofi.c ofi_queue.c pair.c ${loopback}/ofi_end.c)
lull_adapter_subject(lull-ucx ucx ucx.c pair.c ${loopback}/ucx_end.c)
lull_adapter_subject(lull-uring uring uring.c pair.c)
lull_adapter_subject(lull-contend ofi contend.c ofi_queue.c ${loopback}/ofi_end.c)
lull_adapter_subject(lull-ucx-sender ucx ucx_sender.c ${loopback}/ucx_end.c)
