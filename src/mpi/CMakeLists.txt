# The wrappers pass every argument on as one machine word.
if(NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
  return()
endif()

# It is built without any MPI. It is loaded into every process under `lull exec`, some of which have
# a liblull of their own, so it takes what it needs from the static library and exports none of it.
add_library(lull-mpi MODULE ../host/link.c async.c board.c calls.c company.c fabric.c farewell.c
                            forward.c idle.c launcher.c library.c loop.c mpich.c openmpi.c slots.c
                            start.c stats.c)
set_target_properties(lull-mpi PROPERTIES C_VISIBILITY_PRESET hidden)
target_include_directories(lull-mpi PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(lull-mpi PRIVATE -fno-plt)
# A wrapper must jump to a profiler, not call it, in any kind of build.
set_source_files_properties(calls.c PROPERTIES COMPILE_OPTIONS -O2)
target_link_libraries(lull-mpi PRIVATE lull::lull-static ${CMAKE_DL_LIBS})
target_link_options(lull-mpi PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,defs)
install(TARGETS lull-mpi DESTINATION ${CMAKE_INSTALL_LIBDIR})
