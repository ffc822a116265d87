# The OpenMP and BLAS programs of the openmp and harm suites.

lull_peer(startup SOURCES startup.c)

# lull_openmp_peer(<name> <compiler> <source> <library>...): builds a peer if the compiler has
# OpenMP. A program calls the runtime of the compiler that built it, so <source> is compiled by
# <compiler> whichever compiler builds the rest.
function(lull_openmp_peer name compiler source)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/${source})
  set(compile ${compiler} -std=c11 -D_GNU_SOURCE -O2 -fPIE -fopenmp -Wall -Wextra
              -I${PROJECT_SOURCE_DIR}/bench ${source})
  execute_process(COMMAND ${compile} -E RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
  if(NOT status EQUAL 0)
    return()
  endif()
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.o)
  add_custom_command(OUTPUT ${object} COMMAND ${compile} -c -o ${object}
                     DEPENDS ${source} small.h ../../harness/participant/participant.h VERBATIM)
  lull_peer(${name} SOURCES small.c ${object} LINK ${ARGN})
endfunction()

if(CMAKE_CROSSCOMPILING)
  return()
endif()

find_program(PEER_GCC gcc)
find_program(PEER_CLANG clang)
find_library(PEER_OPENBLAS libopenblas.so.0 PATH_SUFFIXES openblas-pthread)
if(PEER_GCC AND PEER_LIBGOMP)
  lull_openmp_peer(small-libgomp ${PEER_GCC} openmp.c ${PEER_LIBGOMP})
  if(PEER_OPENBLAS)
    lull_openmp_peer(small-openblas ${PEER_GCC} blas.c ${PEER_OPENBLAS} ${PEER_LIBGOMP})
  endif()
endif()
if(PEER_CLANG AND PEER_LIBOMP)
  lull_openmp_peer(small-libomp ${PEER_CLANG} openmp.c ${PEER_LIBOMP})
endif()

# lull_python_has(<module> <variable>): sets the variable to whether the module is installed.
function(lull_python_has module variable)
  execute_process(COMMAND /usr/bin/python3 -c
                          "import importlib.util as u; exit(u.find_spec('${module}') is None)"
                  RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
  string(COMPARE EQUAL "${status}" 0 is_found)
  set(${variable} ${is_found} PARENT_SCOPE)
endfunction()

lull_python_has(numpy has_numpy)
if(has_numpy AND PEER_OPENBLAS)
  configure_file(whole.py ${LULL_PEERS_DIR}/numpy-products COPYONLY)
endif()

lull_python_has(sklearn has_sklearn)
if(has_sklearn)
  configure_file(whole.py ${LULL_PEERS_DIR}/boosting-libgomp COPYONLY)
endif()
if(has_sklearn AND PEER_LIBOMP)
  # libomp provides libgomp's functions too. Under libgomp's name it replaces it, as on conda-forge.
  file(CREATE_LINK ${PEER_LIBOMP} ${CMAKE_CURRENT_BINARY_DIR}/libgomp.so.1 SYMBOLIC)
  file(GENERATE OUTPUT ${LULL_PEERS_DIR}/boosting-libomp
       CONTENT "#!/bin/sh
LD_LIBRARY_PATH='${CMAKE_CURRENT_BINARY_DIR}' exec '${LULL_PEERS_DIR}/boosting-libgomp' \"$@\"
"
       FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ
                        WORLD_EXECUTE)
endif()
