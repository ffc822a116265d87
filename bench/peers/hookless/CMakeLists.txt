# The baseline for "tracing off": lull-bench's own subjects, on a liblull that is built in the same
# way as the real one but without the event log's hooks.
get_target_property(folder lull-objects SOURCE_DIR)
get_target_property(sources lull-objects SOURCES)
list(TRANSFORM sources PREPEND ${folder}/)

add_library(peer-hookless SHARED ${sources})
set_target_properties(peer-hookless PROPERTIES OUTPUT_NAME lull SOVERSION ${PROJECT_VERSION_MAJOR}
                      LIBRARY_OUTPUT_DIRECTORY ${LULL_PEERS_DIR}/without-hooks
                      C_VISIBILITY_PRESET hidden)
target_compile_definitions(peer-hookless PRIVATE LULL_TRACE_HOOKS=0)
target_include_directories(peer-hookless PRIVATE $<TARGET_PROPERTY:lull-objects,INCLUDE_DIRECTORIES>)
target_compile_options(peer-hookless PRIVATE $<TARGET_PROPERTY:lull-objects,COMPILE_OPTIONS>)
target_link_options(peer-hookless PRIVATE $<TARGET_PROPERTY:lull,LINK_OPTIONS>)
target_link_libraries(peer-hookless PRIVATE Threads::Threads)
add_custom_command(TARGET peer-hookless POST_BUILD COMMAND ${CMAKE_COMMAND} -E copy
                   ${CMAKE_CURRENT_SOURCE_DIR}/hookless ${LULL_PEERS_DIR})
add_dependencies(peers peer-hookless)
