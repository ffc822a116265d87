# A sanitized library needs its runtime, so it is not what anyone installs.
if(NOT TARGET lull-cli OR LULL_SANITIZE)
  return()
endif()

foreach(name tree cmake deb help)
  lull_python_test(${name} TEST_CMAKE=${CMAKE_COMMAND} TEST_CC=${CMAKE_C_COMPILER}
                   TEST_PKG_CONFIG=${PKG_CONFIG_EXECUTABLE})
endforeach()
set_tests_properties(install/cmake install/deb install/help PROPERTIES LABELS once)
