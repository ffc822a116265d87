# The parts that the tests link too.
add_library(lull-report-reading STATIC reader.c histogram.c ../values.c)
target_include_directories(lull-report-reading PUBLIC .. ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(lull-report-reading PUBLIC lull-cli-common PkgConfig::LULL_CLI m)

target_sources(lull-cli PRIVATE changes.c findings.c format.c html.c inputs.c merge.c process.c
                                report.c summary.c tables.c text.c totals.c)
target_link_libraries(lull-cli PRIVATE lull-report-reading)

# The style sheet of the HTML page, as the initialiser of a byte array.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS style.css)
file(READ style.css style HEX)
string(REGEX REPLACE "(..)" "0x\\1," style ${style})
file(CONFIGURE OUTPUT style.inc CONTENT "${style}\n")
target_include_directories(lull-cli PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
