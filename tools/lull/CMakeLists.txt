lull_optional_part(LULL_CLI "the lull tool" hwloc>=2.5 jansson)
if(NOT LULL_CLI_FOUND)
  return()
endif()

# Error messages, option parsing and the search for installed files. lull-bench links it too.
add_library(lull-cli-common STATIC cli.c)
target_include_directories(lull-cli-common PUBLIC .)

add_executable(lull-cli main.c bench.c info.c program.c exec/exec.c exec/reporter.c run/binding.c
                        run/children.c run/launcher.c run/ranks.c run/run.c run/supervisor.c)
target_include_directories(lull-cli PRIVATE . ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(lull-cli PRIVATE lull-cli-common lull-node lull-preload-stats lull::job
                                       PkgConfig::LULL_CLI)
add_subdirectory(report)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(lull-cli PROPERTIES OUTPUT_NAME lull INSTALL_RPATH $ORIGIN/${bin_to_lib})
set_source_files_properties(exec/exec.c PROPERTIES
                            COMPILE_DEFINITIONS LULL_BIN_TO_LIB="${bin_to_lib}")
file(RELATIVE_PATH bin_to_libexec ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBEXECDIR})
set_source_files_properties(bench.c PROPERTIES
                            COMPILE_DEFINITIONS LULL_BIN_TO_LIBEXEC="${bin_to_libexec}")
if(TARGET lull-mpi)
  add_dependencies(lull-cli lull-mpi)
endif()
install(TARGETS lull-cli)
