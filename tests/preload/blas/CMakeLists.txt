pkg_check_modules(TEST_OPENBLAS QUIET openblas)
if(NOT TEST_OPENBLAS_FOUND)
  lull_test_command(openblas sh -c "echo 'It needs OpenBLAS.' && exit 77")
  return()
endif()

target_include_directories(test-team-lint SYSTEM PRIVATE ${TEST_OPENBLAS_INCLUDE_DIRS})
team_program(products ${TEST_GCC} products.c ${TEST_OPENBLAS_CFLAGS} ${TEST_OPENBLAS_LDFLAGS})
team_program(alternate ${TEST_GCC} alternate.c -fopenmp ${TEST_OPENBLAS_CFLAGS}
             ${TEST_OPENBLAS_LDFLAGS})
lull_python_test(openblas)
