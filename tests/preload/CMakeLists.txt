if(NOT TARGET lull-mpi)
  return()
endif()
if(TARGET lull-cli)
  add_subdirectory(common)
  add_subdirectory(mpi)
endif()
if(NOT TARGET lull-cli AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
  return()
endif()

# The compiler decides which OpenMP runtime a program gets, so each program names its own.
if(CMAKE_C_COMPILER_ID STREQUAL GNU)
  set(TEST_GCC ${CMAKE_C_COMPILER})
else()
  find_program(TEST_GCC gcc REQUIRED)
endif()

add_library(test-team-common STATIC openmp/programs/common.c)
set_target_properties(test-team-common PROPERTIES POSITION_INDEPENDENT_CODE ON)
add_custom_target(test-team-programs ALL DEPENDS lull-mpi)

# This is never built. It gives clang-tidy the flags of the programs.
file(GLOB sources openmp/programs/*.c blas/programs/*.c)
add_library(test-team-lint OBJECT EXCLUDE_FROM_ALL ${sources})
target_compile_options(test-team-lint PRIVATE -fopenmp)
target_include_directories(test-team-lint PRIVATE openmp/programs)

# team_program(<name> <compiler> <source> <flag>...): builds tests/preload/programs/<name>.
function(team_program name compiler source)
  set(output ${PROJECT_BINARY_DIR}/tests/preload/programs/${name})
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/programs/${source})
  add_custom_command(OUTPUT ${output} DEPENDS ${source} test-team-common lull::lull-static
                     COMMAND ${compiler} -O1 -Wall -D_GNU_SOURCE -pthread -o ${output} ${source}
                             -I${PROJECT_SOURCE_DIR}/tests/preload/openmp/programs
                             $<TARGET_FILE:test-team-common> ${ARGN})
  add_custom_target(test-team-${name} DEPENDS ${output})
  add_dependencies(test-team-programs test-team-${name})
endfunction()

file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/tests/preload/programs)
add_subdirectory(openmp)
if(NOT CMAKE_CROSSCOMPILING AND NOT LULL_SANITIZE)
  add_subdirectory(blas)
endif()
