# The peers of `lull bench`: one small program for each library that is found. They go in the
# build's peers folder, where the harness finds them, and are never installed.

set(LULL_PEERS_DIR ${PROJECT_BINARY_DIR}/peers)
file(MAKE_DIRECTORY ${LULL_PEERS_DIR})
add_custom_target(peers)

# lull_peer(<name> SOURCES <file>... LINK <target or library>...): builds peers/<name>.
function(lull_peer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINK")
  add_executable(peer-${name} ${arg_SOURCES})
  set_target_properties(peer-${name} PROPERTIES OUTPUT_NAME ${name}
                                                RUNTIME_OUTPUT_DIRECTORY ${LULL_PEERS_DIR})
  target_link_libraries(peer-${name} PRIVATE lull-bench-participant ${arg_LINK})
  add_dependencies(peers peer-${name})
endfunction()

add_subdirectory(adapters)

# A sanitizer cannot see how the other libraries synchronise, and would report their leaks.
if(LULL_SANITIZE)
  return()
endif()

add_subdirectory(hookless)
add_subdirectory(safepoint)

pkg_check_modules(PEER_CK QUIET IMPORTED_TARGET ck)
if(PEER_CK_FOUND)
  lull_peer(ck SOURCES ck.c LINK PkgConfig::PEER_CK)
endif()

find_library(PEER_NSYNC nsync)
if(PEER_NSYNC)
  lull_peer(nsync SOURCES nsync.c LINK ${PEER_NSYNC})
endif()

# These are found by soname, since LLVM's folder has a libgomp.so that is really libomp.
find_library(PEER_LIBGOMP libgomp.so.1)
if(PEER_LIBGOMP)
  lull_peer(libgomp SOURCES openmp.c LINK ${PEER_LIBGOMP})
endif()
find_library(PEER_LIBOMP NAMES libomp.so.5 omp)
if(PEER_LIBOMP)
  lull_peer(libomp SOURCES openmp.c LINK ${PEER_LIBOMP})
endif()

pkg_check_modules(PEER_OPENMPI QUIET IMPORTED_TARGET ompi-c)
if(PEER_OPENMPI_FOUND)
  find_program(PEER_MPIRUN NAMES mpirun.openmpi mpirun HINTS ${PEER_OPENMPI_PREFIX}/bin)
  find_library(PEER_OPAL open-pal HINTS ${PEER_OPENMPI_LIBRARY_DIRS})
endif()
if(PEER_OPENMPI_FOUND AND PEER_MPIRUN AND PEER_OPAL)
  lull_peer(openmpi SOURCES openmpi.c mpi/messages.c LINK PkgConfig::PEER_OPENMPI ${PEER_OPAL})
  file(CREATE_LINK ${PEER_MPIRUN} ${LULL_PEERS_DIR}/mpirun SYMBOLIC)
endif()

add_subdirectory(mpi)
add_subdirectory(threads)

find_program(PEER_FI_PINGPONG fi_pingpong)
if(PEER_FI_PINGPONG)
  lull_peer(fi_pingpong SOURCES fi_pingpong.c)
  target_compile_definitions(peer-fi_pingpong PRIVATE FI_PINGPONG="${PEER_FI_PINGPONG}")
endif()

pkg_check_modules(PEER_UCX QUIET IMPORTED_TARGET ucx>=1.10)
if(PEER_UCX_FOUND)
  lull_peer(ucx SOURCES ucx.c LINK PkgConfig::PEER_UCX ucs)
endif()

# GASNet needs the flags that it was built with. SHELL: keeps CMake from merging repeated --param.
pkg_check_modules(PEER_GASNET QUIET gasnet-smp-seq)
if(PEER_GASNET_FOUND)
  lull_peer(gasnet SOURCES gasnet.c LINK ${PEER_GASNET_LINK_LIBRARIES})
  list(JOIN PEER_GASNET_CFLAGS_OTHER " " flags)
  target_compile_options(peer-gasnet PRIVATE "SHELL:${flags}" -Wno-error)
  target_include_directories(peer-gasnet SYSTEM PRIVATE ${PEER_GASNET_INCLUDE_DIRS})
  set_target_properties(peer-gasnet PROPERTIES C_EXTENSIONS ON)
endif()
