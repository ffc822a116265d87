# A sanitized library needs its runtime, so it is not what anyone installs.
if(TARGET lull-cli AND TARGET lull::job AND NOT LULL_SANITIZE)
  lull_python_test(tree TEST_CMAKE=${CMAKE_COMMAND} TEST_CC=${CMAKE_C_COMPILER}
                   TEST_PKG_CONFIG=${PKG_CONFIG_EXECUTABLE})
endif()
