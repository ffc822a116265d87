lull_test(reader LINK lull-report-reading)
lull_test(histogram LINK lull-report-reading)
lull_python_test(inputs)
lull_python_test(content)

# `lull report` is single-threaded, so repeating its tests under TSan finds nothing more.
if(LULL_SANITIZE STREQUAL "thread")
  foreach(name reader histogram inputs content)
    set_tests_properties(tools/lull/report/${name} PROPERTIES LABELS once)
  endforeach()
endif()
