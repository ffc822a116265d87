# The parts that the tests link too.
add_library(lull-report-reading STATIC reader.c spread.c values.c)
target_include_directories(lull-report-reading PUBLIC .. ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(lull-report-reading PUBLIC PkgConfig::LULL_CLI m)

target_sources(lull-cli PRIVATE changes.c findings.c inputs.c page.c plain.c process.c report.c
                                summary.c tables.c tally.c twins.c)
target_link_libraries(lull-cli PRIVATE lull-report-reading)

# The page's style sheet, as the bytes of an array.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.css)
file(READ page.css style HEX)
string(REGEX REPLACE "(..)" "0x\\1," style ${style})
file(CONFIGURE OUTPUT page_style.inc CONTENT "${style}\n")
target_include_directories(lull-cli PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
