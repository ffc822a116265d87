set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/preload/mpi)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/preload/mpi)
add_custom_target(test-mpi-programs ALL DEPENDS lull-cli)

add_library(test-mpi-fake-mpi SHARED programs/fake_mpi.c)
add_library(test-mpi-stubs-mpi SHARED programs/fake_mpi.c)
target_compile_definitions(test-mpi-stubs-mpi PRIVATE STUBS)
# The real libraries have GNU hash tables, so this one covers the System V kind.
target_link_options(test-mpi-fake-mpi PRIVATE LINKER:--hash-style=sysv)
foreach(name fake stubs)
  add_executable(test-mpi-${name} programs/fake_mpi_user.c)
  target_link_libraries(test-mpi-${name} PRIVATE test-mpi-${name}-mpi)
endforeach()
add_executable(test-mpi-load programs/load.c)
target_link_libraries(test-mpi-load PRIVATE ${CMAKE_DL_LIBS})
add_executable(test-mpi-weak programs/weak.c)
add_dependencies(test-mpi-programs test-mpi-fake test-mpi-stubs test-mpi-load test-mpi-weak)
lull_python_test(exec TEST_SANITIZE=${LULL_SANITIZE})

# mpi_target(<EXECUTABLE|SHARED|MODULE> <name> <source or target>...): builds <library>/<name>.
function(mpi_target kind name)
  set(target test-mpi-${library}-${name})
  set(links ${ARGN})
  list(FILTER ARGN INCLUDE REGEX "\\.c$")
  list(FILTER links EXCLUDE REGEX "\\.c$")
  list(TRANSFORM ARGN PREPEND programs/)
  list(TRANSFORM links PREPEND test-mpi-${library}-)
  if(kind STREQUAL EXECUTABLE)
    add_executable(${target} ${ARGN})
  else()
    add_library(${target} ${kind} ${ARGN})
  endif()
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} POSITION_INDEPENDENT_CODE ON
                        RUNTIME_OUTPUT_DIRECTORY ${folder} LIBRARY_OUTPUT_DIRECTORY ${folder}
                        ARCHIVE_OUTPUT_DIRECTORY ${folder})
  target_link_libraries(${target} PRIVATE ${links} PkgConfig::TEST_${library} Threads::Threads
                                          ${CMAKE_DL_LIBS})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/include)
  add_dependencies(test-mpi-programs ${target})
endfunction()

# mpi_wrapped(<name> <compiler> <source> <flag>...): the same with one of the library's compilers.
function(mpi_wrapped name compiler source)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/programs/${source})
  add_custom_command(OUTPUT ${folder}/${name} DEPENDS ${source} test-mpi-${library}-common
                     COMMAND ${compiler} -O2 -I${PROJECT_SOURCE_DIR}/include
                             -o ${folder}/${name} ${source} ${ARGN}
                             $<TARGET_FILE:test-mpi-${library}-common>
                             -Wl,-rpath,${TEST_${library}_PREFIX}/lib)
  add_custom_target(test-mpi-${library}-${name} DEPENDS ${folder}/${name})
  add_dependencies(test-mpi-programs test-mpi-${library}-${name})
endfunction()

# Adds the tests for one MPI library. Debian appends its name to its tools, as in mpirun.mpich.
function(mpi_library library package)
  set(folder ${PROJECT_BINARY_DIR}/tests/preload/mpi/${library})
  pkg_check_modules(TEST_${library} QUIET IMPORTED_TARGET ${package})
  set(variables TEST_LIBRARY=${library} TEST_SANITIZE=${LULL_SANITIZE})
  foreach(tool mpirun mpicc mpicxx mpifort)
    find_program(TEST_${library}_${tool} NAMES ${tool}.${library} ${tool} NO_DEFAULT_PATH
                 HINTS ${TEST_${library}_PREFIX}/bin)
    set(${tool} ${TEST_${library}_${tool}})
  endforeach()
  find_program(TEST_GFORTRAN gfortran)
  if(NOT TEST_${library}_FOUND OR NOT mpirun OR NOT TEST_GFORTRAN)
    lull_test_command(${library} sh -c "echo 'It needs ${library} and gfortran.' && exit 77")
    return()
  endif()
  list(APPEND variables TEST_MPIRUN=${mpirun} TEST_PREFIX=${TEST_${library}_PREFIX})

  mpi_target(STATIC common common.c)
  foreach(name files follower greet overlap results session threads waits wake work)
    mpi_target(EXECUTABLE ${name} ${name}.c common)
  endforeach()
  set(suites calls trace)
  # A sanitized preload can be loaded only into sanitized programs.
  if(NOT LULL_SANITIZE)
    list(APPEND suites programs hosts patterns)
    include(${PROJECT_SOURCE_DIR}/bench/peers/mpi/patterns/sources.cmake)
    mpi_target(EXECUTABLE patterns patterns.c)
    target_sources(test-mpi-${library}-patterns PRIVATE ${PATTERN_SOURCES})
    target_include_directories(test-mpi-${library}-patterns PRIVATE
                               ${PROJECT_SOURCE_DIR}/bench/peers/mpi)
    mpi_target(MODULE module greet.c common)
    mpi_target(MODULE lookup lookup.c common)
    mpi_target(EXECUTABLE abort abort.c common)
    mpi_target(EXECUTABLE any_source any_source.c common)
    find_library(TEST_${library}_OSHMEM oshmem HINTS ${TEST_${library}_LIBRARY_DIRS}
                 NO_DEFAULT_PATH)
    if(library STREQUAL openmpi AND TEST_openmpi_OSHMEM)
      mpi_target(EXECUTABLE shmem shmem.c common)
      target_link_libraries(test-mpi-openmpi-shmem PRIVATE ${TEST_openmpi_OSHMEM})
    endif()
    mpi_target(SHARED profiler profiler.c)
    mpi_target(EXECUTABLE profiled-inside greet.c profiler.c common)
    mpi_target(EXECUTABLE profiled-linked greet.c profiler common)
    mpi_wrapped(sanitized ${mpicc} greet.c -D_GNU_SOURCE -fsanitize=address)
    mpi_wrapped(hybrid ${mpicc} hybrid.c -fopenmp)
    mpi_wrapped(throw ${mpicxx} throw.cpp)
    foreach(binding HEADER MODULE F08)
      mpi_wrapped(fortran-${binding} ${mpifort} bindings.F90 -D${binding} -w
                  -fallow-argument-mismatch)
    endforeach()
  endif()
  foreach(suite ${suites})
    lull_test_command(${library}-${suite} ${CMAKE_COMMAND} -E env TEST_BUILD=${PROJECT_BINARY_DIR}
                      PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/support ${variables}
                      ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_${suite}.py)
  endforeach()
  if(NOT LULL_SANITIZE)
    set_tests_properties(preload/mpi/${library}-hosts preload/mpi/${library}-patterns
                         PROPERTIES LABELS once)
  endif()
endfunction()

mpi_library(openmpi ompi-c)
mpi_library(mpich mpich)

if(TARGET peer-lammps AND TARGET peer-mpi-mpich)
  lull_python_test(suite)
endif()

# MPICH's header has every function of MPI 4.
if(TEST_mpich_FOUND)
  find_file(TEST_MPICH_PROTOTYPES mpi_proto.h HINTS ${TEST_mpich_INCLUDE_DIRS})
  lull_python_test(functions TEST_PROTOTYPES=${TEST_MPICH_PROTOTYPES})
endif()
