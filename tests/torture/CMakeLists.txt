# The workload, which tests/faults also runs.
add_library(test-torture-workload OBJECT barrier.c engine.c events.c growth.c job.c mutex.c pool.c
                                         rank.c safepoint.c torture.c trace_check.c watchdog.c)
target_link_libraries(test-torture-workload PUBLIC test-engine-fixture)

# A second copy of the libraries, with injected delays.
set(libraries lull-objects lull-adapter-objects lull-node-objects)
if(TARGET lull::ofi OR LULL_JOB_OFI_FOUND)
  list(APPEND libraries lull-ofi-source-objects)
endif()
list(APPEND libraries lull-job-objects)
set(sources adapters.c delays.c)
foreach(adapter ofi ucx uring)
  if(TARGET lull::${adapter})
    list(APPEND libraries lull-${adapter}-objects)
    string(TOUPPER ${adapter} name)
    list(APPEND switches TORTURE_${name})
    list(APPEND links PkgConfig::LULL_${name})
    if(NOT adapter STREQUAL "uring")
      list(APPEND sources ../adapters/loopback/${adapter}_end.c)
    endif()
  endif()
endforeach()

foreach(objects ${libraries})
  get_target_property(folder ${objects} SOURCE_DIR)
  get_target_property(originals ${objects} SOURCES)
  add_library(${objects}-delayed STATIC)
  foreach(original ${originals})
    cmake_path(ABSOLUTE_PATH original BASE_DIRECTORY ${folder} NORMALIZE)
    get_property(definitions SOURCE ${original} DIRECTORY ${folder} PROPERTY COMPILE_DEFINITIONS)
    # Each source is compiled through a generated file, because a source's properties apply to all
    # targets of a folder.
    cmake_path(RELATIVE_PATH original BASE_DIRECTORY ${PROJECT_SOURCE_DIR}/src OUTPUT_VARIABLE name)
    set(copy ${CMAKE_CURRENT_BINARY_DIR}/${objects}/${name})
    file(CONFIGURE OUTPUT ${copy}
         CONTENT "#include \"torture/delays.h\"\n\n#include \"${original}\"\n")
    set_property(SOURCE ${copy} PROPERTY COMPILE_DEFINITIONS ${definitions})
    target_sources(${objects}-delayed PRIVATE ${copy})
  endforeach()
  target_include_directories(${objects}-delayed PRIVATE ..
                             $<TARGET_PROPERTY:${objects},INCLUDE_DIRECTORIES>)
  target_include_directories(${objects}-delayed SYSTEM PRIVATE ${LULL_JOB_PMIX_INCLUDE_DIRS})
  target_compile_definitions(${objects}-delayed PRIVATE
                             $<TARGET_PROPERTY:${objects},COMPILE_DEFINITIONS>)
  set_target_properties(${objects}-delayed PROPERTIES EXPORT_COMPILE_COMMANDS OFF
                        POSITION_INDEPENDENT_CODE ON
                        ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  list(PREPEND delayed ${objects}-delayed)
endforeach()

add_executable(test-torture main.c ${sources})
set_target_properties(test-torture PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_compile_definitions(test-torture PRIVATE ${switches})
target_link_libraries(test-torture PRIVATE test-torture-workload ${delayed} ${links}
                                           ${CMAKE_DL_LIBS})

lull_test_command(brief test-torture 4 --runs 2 --seed 1)
set_tests_properties(torture/brief PROPERTIES ENVIRONMENT "IPATH_NO_BACKTRACE=1;UCX_MEM_EVENTS=no")
