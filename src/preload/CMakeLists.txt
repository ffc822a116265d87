# The part of the preload that `lull exec` links too: the statistics that it shares with the ranks.
add_library(lull-preload-stats STATIC common/launcher.c common/shared_memory.c common/stats.c)
set_target_properties(lull-preload-stats PROPERTIES C_VISIBILITY_PRESET hidden
                                                    POSITION_INDEPENDENT_CODE ON)
target_include_directories(lull-preload-stats PUBLIC ${PROJECT_SOURCE_DIR}/src
                                                     ${PROJECT_SOURCE_DIR}/include)

# The wrappers pass every argument on as one 64-bit word.
if(NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
  return()
endif()

# The preload needs no MPI to build. It is loaded into every process under `lull exec`, and some of
# those have a liblull of their own, so it links the static library and exports none of its symbols.
add_library(lull-mpi MODULE preload.c common/activation.c common/hooks.c common/object.c
  common/pthread_hooks.c common/team.c common/team_size.c blas/openblas.c openmp/libgomp.c
  openmp/libomp.c ../sys/syscall_sites.c ../wait/condition.c ../wait/yield_loop.c
  mpi/async.c mpi/fabric.c mpi/hook_switch.c mpi/library.c mpi/mpich.c mpi/network.c mpi/openmpi.c
  mpi/openmpi_followers.c mpi/start.c mpi/symbols.c mpi/thread.c mpi/wrappers.c
  mpi/workarounds/mpich4_finalize.c mpi/workarounds/mpich5_any_source.c
  mpi/workarounds/openmpi4_environment.c)
set_target_properties(lull-mpi PROPERTIES C_VISIBILITY_PRESET hidden)
target_compile_options(lull-mpi PRIVATE -fno-plt)
target_link_libraries(lull-mpi PRIVATE lull-preload-stats lull::lull-static ${CMAKE_DL_LIBS})
target_link_options(lull-mpi PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,defs LINKER:-z,now
                                     LINKER:--gc-sections)
install(TARGETS lull-mpi DESTINATION ${CMAKE_INSTALL_LIBDIR})
