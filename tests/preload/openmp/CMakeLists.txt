execute_process(COMMAND ${TEST_GCC} -print-file-name=libgomp.so.1 OUTPUT_VARIABLE libgomp
                OUTPUT_STRIP_TRAILING_WHITESPACE)

team_program(module.so ${TEST_GCC} module.c -fopenmp -shared -fPIC)

# A sanitized preload starts only after the constructors of the libraries that a program links,
# which is too late for libgomp and OpenBLAS. So it is tested only with libraries opened later.
if(LULL_SANITIZE)
  team_program(load ${CMAKE_C_COMPILER} load.c -ldl -fsanitize=${LULL_SANITIZE})
  lull_python_test(opening TEST_LIBGOMP=${libgomp} TEST_SANITIZE=${LULL_SANITIZE})
  return()
endif()

team_program(constructs-gcc ${TEST_GCC} constructs.c -fopenmp)
team_program(idle-gcc ${TEST_GCC} idle.c -fopenmp)
team_program(load ${TEST_GCC} load.c -ldl)

if(CMAKE_CROSSCOMPILING)
  list(JOIN CMAKE_CROSSCOMPILING_EMULATOR " " emulator)
  lull_python_test(emulated TEST_LIBGOMP=${libgomp} "TEST_EMULATOR=${emulator}")
  return()
endif()

find_program(TEST_GXX g++)
find_program(TEST_GFORTRAN gfortran)
find_program(TEST_CLANG clang)
find_program(TEST_GDB gdb)
if(TEST_CLANG)
  execute_process(COMMAND ${TEST_CLANG} -fopenmp -fsyntax-only -include omp.h -x c /dev/null
                  RESULT_VARIABLE lacks_libomp ERROR_QUIET)
endif()
if(NOT TEST_GXX OR NOT TEST_GFORTRAN OR NOT TEST_CLANG OR lacks_libomp OR NOT TEST_GDB)
  lull_test_command(all sh -c "echo 'It needs g++, gfortran, clang, libomp and gdb.' && exit 77")
  return()
endif()

team_program(classes ${TEST_GXX} classes.cpp -fopenmp)
team_program(arrays ${TEST_GFORTRAN} arrays.f90 -fopenmp)
team_program(constructs-clang ${TEST_CLANG} constructs.c -fopenmp)
team_program(idle-clang ${TEST_CLANG} idle.c -fopenmp)
team_program(module-clang.so ${TEST_CLANG} module.c -fopenmp -shared -fPIC)
team_program(blocktime ${TEST_CLANG} blocktime.c -fopenmp)
team_program(spinning ${TEST_CLANG} spinning.c -fopenmp)
team_program(forks-gcc ${TEST_GCC} forks.c -fopenmp)
team_program(forks-clang ${TEST_CLANG} forks.c -fopenmp)
team_program(restricted ${TEST_GCC} restricted.c)
foreach(sanitizer address thread)
  team_program(constructs-${sanitizer} ${TEST_GCC} constructs.c -fopenmp -fsanitize=${sanitizer})
endforeach()
team_program(idle-with-liblull ${TEST_GCC} idle.c -fopenmp -DWITH_LIBLULL
             -I${PROJECT_SOURCE_DIR}/include $<TARGET_FILE:lull::lull-static>)

foreach(suite results opening children stock tools)
  lull_python_test(${suite} TEST_LIBGOMP=${libgomp})
endforeach()
