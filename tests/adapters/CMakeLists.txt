set(contract contract.c stream.c)

# Runs an example, if it was built. Each succeeds only once all its completions have arrived.
function(lull_test_example name)
  if(TARGET example-${name})
    lull_test_command(example-${name} example-${name})
  endif()
endfunction()

# It needs a device, so tests/guest/run runs it.
if(TARGET lull::verbs)
  lull_test_program(verbs SOURCES ${contract} LINK lull::verbs-static WRAP ibv_ack_cq_events)
endif()

if(TARGET lull::ofi)
  lull_test_program(ofi SOURCES ${contract} loopback/ofi_end.c LINK lull::ofi-static)
  lull_test_command(ofi-tcp test-adapters-ofi tcp fd 127.0.0.1)
  lull_test_command(ofi-tcp-pollfd test-adapters-ofi tcp pollfd 127.0.0.1)
  lull_test_command(ofi-net test-adapters-ofi net fd 127.0.0.1)
  lull_test_command(ofi-shm test-adapters-ofi shm none)
  lull_test_example(ofi)
endif()

if(TARGET lull::ucx)
  lull_test_program(ucx SOURCES ${contract} loopback/ucx_end.c LINK lull::ucx-static)
  lull_test_command(ucx-posix test-adapters-ucx posix wakeup)
  lull_test_command(ucx-tcp test-adapters-ucx tcp wakeup)
  lull_test_command(ucx-polled test-adapters-ucx posix polled)
  lull_test_example(ucx)
endif()

if(TARGET lull::uring)
  lull_test(uring SOURCES ${contract} LINK lull::uring-static)
  lull_test_example(uring)
endif()

lull_test_example(libuv)

if(TARGET peer-lull-ofi AND TARGET peer-lull-ucx AND TARGET peer-lull-uring)
  lull_python_test(suites)
endif()

set(environment
    # Debian's libfabric loads a library that would leave a file behind for every failed test.
    IPATH_NO_BACKTRACE=1
    # By default each endpoint fills some 100 MB of buffers, which takes seconds under a sanitizer.
    FI_OFI_RXM_BUFFER_SIZE=1024 FI_OFI_RXM_MSG_RX_SIZE=128
    # UCX would patch mmap and related calls, which the sanitizers have replaced.
    UCX_MEM_EVENTS=no)
get_property(tests DIRECTORY PROPERTY TESTS)
set_property(TEST ${tests} PROPERTY ENVIRONMENT ${environment})
if(TARGET lull::ofi)
  # That provider leaks its own copies of fi_info; the others run the same code with the check on.
  set_property(TEST adapters/ofi-net APPEND PROPERTY ENVIRONMENT LSAN_OPTIONS=detect_leaks=0)
endif()
