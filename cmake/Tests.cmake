# How each test is built and run.

pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

add_library(lull-test-support STATIC tests/support/support.c)
target_include_directories(lull-test-support PUBLIC tests src include)
target_link_libraries(lull-test-support PUBLIC PkgConfig::CMOCKA Threads::Threads)

# A test that hangs has lost a wake-up, and this is what reports it.
set(LULL_TEST_SECONDS 120)

# Sets `part` to the current folder's path under tests/, such as job/shm, and `prefix` to test-job-shm.
macro(lull_test_part)
  file(RELATIVE_PATH part ${PROJECT_SOURCE_DIR}/tests ${CMAKE_CURRENT_SOURCE_DIR})
  string(REPLACE / - prefix test-${part})
endmacro()

# lull_test_program(<name> [SOURCES <file>...] [LINK <target>...] [WRAP <symbol>...])
#
# Builds tests/<part>/<name>.c as the target test-<part>-<name>. It links the static liblull, so it
# can call what is hidden, and can count or fail the library's calls to each WRAP symbol.
function(lull_test_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINK;WRAP")
  lull_test_part()
  set(target ${prefix}-${name})
  add_executable(${target} ${name}.c ${arg_SOURCES})
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_link_libraries(${target} PRIVATE lull-test-support ${arg_LINK} lull::lull-static)
  foreach(symbol ${arg_WRAP})
    target_link_options(${target} PRIVATE LINKER:--wrap=${symbol})
  endforeach()
endfunction()

# lull_test_command(<name> <command>...): runs it as the test <part>/<name>. Status 77 is a skip.
function(lull_test_command name)
  lull_test_part()
  add_test(NAME ${part}/${name} COMMAND ${ARGN})
  set_tests_properties(${part}/${name} PROPERTIES TIMEOUT ${LULL_TEST_SECONDS} SKIP_RETURN_CODE 77)
endfunction()

# lull_test(<name> ...): both, with the arguments of lull_test_program.
function(lull_test name)
  lull_test_part()
  lull_test_program(${name} ${ARGN})
  lull_test_command(${name} ${prefix}-${name})
endfunction()

# Each search starts the interpreter several times, so there is only this one.
find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)

# lull_python_test(<name> [<VARIABLE=value>...])
#
# Runs tests/<part>/test_<name>.py, which drives whole programs as a user would, with those
# variables in its environment. It can import from tests/support.
function(lull_python_test name)
  lull_test_command(${name} ${CMAKE_COMMAND} -E env PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/support
                    TEST_BUILD=${PROJECT_BINARY_DIR} ${ARGN}
                    ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
endfunction()
