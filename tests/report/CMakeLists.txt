if(NOT LULL_CLI_FOUND)
  return()
endif()

lull_test(reader LINK lull-report-reading)
lull_test(spread LINK lull-report-reading)
lull_python_test(inputs)
lull_python_test(content)

# The report has one thread.
if(LULL_SANITIZE STREQUAL "thread")
  set_tests_properties(report/reader report/spread report/inputs report/content
                       PROPERTIES LABELS once)
endif()
