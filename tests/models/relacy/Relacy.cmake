# Builds lull's sources again, for the simulated machine in shim/, with the checks that run them.

include(CheckLanguage)
check_language(CXX)
find_path(RELACY_INCLUDE_DIR relacy/context.hpp)
if(NOT CMAKE_CXX_COMPILER OR NOT RELACY_INCLUDE_DIR OR NOT TARGET lull::job)
  lull_model_test(relacy sh -c "echo 'needs relacy-dev, a C++ compiler and lull-job' && exit 77")
  return()
endif()
enable_language(CXX)

set(here ${CMAKE_CURRENT_LIST_DIR})
set(src ${PROJECT_SOURCE_DIR}/src)
set(checks barrier engine event litmus mutex pool queue removal ring safepoint word)

add_library(lull-relacy-shim INTERFACE)
target_include_directories(lull-relacy-shim INTERFACE ${here}/shim ${src}
                                                      ${PROJECT_SOURCE_DIR}/include)
# Without builtins every memcpy stays a call, which the linker then wraps.
target_compile_options(lull-relacy-shim INTERFACE -O1 -fsanitize=thread -fno-builtin
  -U_FORTIFY_SOURCE $<$<C_COMPILER_ID:GNU>:--param=tsan-instrument-func-entry-exit=0>)
# sys/sanitizer.h would take the instrumentation for ThreadSanitizer.
target_compile_definitions(lull-relacy-shim INTERFACE LULL_PORTABLE LULL_SYS_SANITIZER_H
                           LULL_LANE_LINES=2 LULL_LANE_CLOSING_NS=0
                           "LULL_TSAN_ACQUIRE=(void)" "LULL_TSAN_RELEASE=(void)")
foreach(name
        aligned_alloc calloc close epoll_create1 epoll_ctl epoll_wait eventfd eventfd_write free
        getpriority malloc poll pthread_mutex_lock pthread_mutex_unlock sched_getcpu
        sched_getscheduler syscall sysconf timerfd_create timerfd_settime lull_scheduler_is_asleep
        lull_code_register lull_now lull_ns_to_ticks lull_init lull_ticks lull_wait_thread)
  target_compile_definitions(lull-relacy-shim INTERFACE ${name}=shim_${name})
endforeach()

# What is not listed here or replaced in shim/ comes from liblull, and runs unchecked.
file(GLOB sources CONFIGURE_DEPENDS ${src}/engine/*.c ${src}/safepoint/*.c
                                    ${src}/job/transport/shm/*.c)
list(FILTER sources EXCLUDE REGEX "/safepoint/(signal|exported)[.]c$")
list(APPEND sources ${src}/node/doorbell.c ${src}/job/transport/receive.c
                    ${src}/pool/lock.c ${src}/sys/frame.c
                    ${src}/sys/futex.c ${src}/sys/spawn.c ${src}/wait/sleep_hook.c
                    ${src}/sync/barrier.c ${src}/sync/event.c ${src}/wait/poll.c
                    ${src}/wait/eventcount.c ${src}/wait/idle.c ${src}/sync/waiter.c
                    ${src}/sync/cond.c ${src}/sync/mutex.c ${src}/sync/notifier.c ${src}/sync/word.c)
add_library(lull-relacy-sources OBJECT ${sources} ${src}/sys/membarrier.c)
target_link_libraries(lull-relacy-sources PRIVATE lull-relacy-shim)
# The linter reads these files as liblull builds them.
set_target_properties(lull-relacy-sources PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

list(TRANSFORM checks REPLACE .+ ${here}/\\0.c OUTPUT_VARIABLE programs)
add_library(lull-relacy-checks OBJECT ${programs} ${here}/shim/kernel.c ${here}/shim/policy.c)
target_link_libraries(lull-relacy-checks PRIVATE lull-relacy-shim)
set_source_files_properties(${sources} ${programs} PROPERTIES COMPILE_OPTIONS "-include;fences.h")

add_executable(test-models-relacy ${here}/main.c ${here}/shim/hooks.c ${here}/shim/machine.cpp)
set_target_properties(test-models-relacy PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests CXX_STANDARD 17)
# As system headers, Relacy's are spared the project's warnings.
target_include_directories(test-models-relacy SYSTEM PRIVATE ${RELACY_INCLUDE_DIR})
# Its fibers switch stacks with longjmp, which a fortified build refuses.
target_compile_options(test-models-relacy PRIVATE -iquote ${here}/shim -U_FORTIFY_SOURCE)
set_source_files_properties(${here}/shim/machine.cpp PROPERTIES COMPILE_OPTIONS -g1)
target_link_libraries(test-models-relacy PRIVATE lull-relacy-sources lull-relacy-checks
                                                 lull::lull-static)
target_link_options(test-models-relacy PRIVATE LINKER:--wrap=memcpy)

foreach(check ${checks})
  lull_model_test(relacy-${check} test-models-relacy ${check}/)
endforeach()
