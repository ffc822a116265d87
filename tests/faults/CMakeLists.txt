# These tests fail each of lull's calls to the system in turn. The list of symbols to wrap is read
# from wrappers.c.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS wrappers.c)
file(STRINGS wrappers.c wrapped REGEX "^(ALLOCATES|FAILS|SYSTEM|THREADS|TEST_WRAP)\\(")
list(TRANSFORM wrapped REPLACE "^TEST_WRAP\\([^,]*, ([a-z_0-9]+).*" "\\1")
list(TRANSFORM wrapped REPLACE "^[A-Z]+\\(([a-z_0-9]+).*" "\\1")
set(injecting SOURCES inject.c wrappers.c lifecycles.c WRAP ${wrapped} LINK lull::job-static)

lull_test(setup ${injecting})
lull_test(join ${injecting})
if(LULL_SANITIZE MATCHES thread)
  # These start hundreds of processes, which is slow under TSan.
  set_tests_properties(faults/setup faults/join PROPERTIES LABELS once)
endif()
if(TARGET PkgConfig::LULL_JOB_OFI)
  lull_test_command(join-ofi test-faults-join)
  set_tests_properties(faults/join-ofi PROPERTIES LABELS once ENVIRONMENT
                       "LULL_TRANSPORT=ofi;LULL_RAILS=lo;FI_PROVIDER=tcp")
endif()

foreach(adapter ofi ucx uring)
  if(TARGET lull::${adapter})
    string(TOUPPER ${adapter} name)
    list(APPEND switches FAULTS_${name})
    list(APPEND adapters lull::${adapter}-static)
    if(NOT adapter STREQUAL "uring")
      list(APPEND ends ../adapters/loopback/${adapter}_end.c)
    endif()
  endif()
endforeach()
if(adapters AND TARGET lull::verbs)
  list(APPEND switches FAULTS_VERBS)
  list(APPEND adapters lull::verbs-static)
endif()
if(adapters)
  lull_test(adapters ${injecting} ${adapters} SOURCES ${ends})
  target_compile_definitions(test-faults-adapters PRIVATE ${switches})
  set_tests_properties(faults/adapters PROPERTIES LABELS once)
endif()

# The torture workload in hostile environments. It leaves out UCX and libfabric, which have limits
# of their own there.
set(tortured SOURCES ../torture/adapters.c LINK test-torture-workload lull::job-static)
if(TARGET lull::uring)
  list(APPEND tortured lull::uring-static)
  set_source_files_properties(../torture/adapters.c PROPERTIES COMPILE_DEFINITIONS TORTURE_URING)
endif()
lull_test_program(quota ${tortured})
lull_test(hostile ${tortured} SOURCES no_injection.c lifecycles.c)
set_tests_properties(faults/hostile PROPERTIES LABELS once)

# These programs do not link cmocka. They are not sanitized, because a sanitizer's runtime would
# have to be loaded first.
if(NOT LULL_SANITIZE)
  add_executable(test-faults-static static.c no_injection.c lifecycles.c)
  target_link_libraries(test-faults-static PRIVATE -static lull::job-static)
  lull_test_command(static test-faults-static)

  add_executable(test-faults-unload unload.c)
  target_link_libraries(test-faults-unload PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  add_library(test-faults-shared MODULE no_injection.c lifecycles.c)
  target_link_libraries(test-faults-shared PRIVATE lull::job)
  lull_test_command(unload test-faults-unload $<TARGET_FILE:test-faults-shared>)
  add_library(test-faults-embedded MODULE no_injection.c lifecycles.c)
  target_link_libraries(test-faults-embedded PRIVATE lull::job-static)
  lull_test_command(unload-embedded test-faults-unload $<TARGET_FILE:test-faults-embedded>)

  foreach(name static unload shared embedded)
    target_include_directories(test-faults-${name} PRIVATE ..)
    set_target_properties(test-faults-${name} PROPERTIES
                          RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests
                          LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  endforeach()
endif()

# tests/adapters explains the settings for UCX and libfabric. Without the last one, TSan would sleep
# for a second at the end of each traced trial.
get_property(tests DIRECTORY PROPERTY TESTS)
set_property(TEST ${tests} APPEND PROPERTY ENVIRONMENT IPATH_NO_BACKTRACE=1 UCX_MEM_EVENTS=no
             FI_OFI_RXM_BUFFER_SIZE=1024 FI_OFI_RXM_MSG_RX_SIZE=128 TSAN_OPTIONS=atexit_sleep_ms=0)
