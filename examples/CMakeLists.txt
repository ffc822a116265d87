add_executable(inbox inbox.c)
target_link_libraries(inbox PRIVATE lull::lull Threads::Threads)
set_target_properties(inbox PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(fork_join fork_join.c)
target_link_libraries(fork_join PRIVATE lull::lull Threads::Threads)
set_target_properties(fork_join PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

if(TARGET lull::job)
  add_executable(hello hello.c)
  add_executable(sort sort.c)
  add_executable(stencil stencil.c)
  add_executable(wordcount wordcount/main.c wordcount/table.c wordcount/text.c)
  target_link_libraries(hello PRIVATE lull::job)
  target_link_libraries(sort PRIVATE lull::job)
  target_link_libraries(stencil PRIVATE lull::job)
  target_link_libraries(wordcount PRIVATE lull::job Threads::Threads)
  set_target_properties(hello sort stencil wordcount PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endif()

add_executable(collector collector.c)
target_link_libraries(collector PRIVATE lull::lull Threads::Threads)
set_target_properties(collector PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# An ordinary OpenMP program, which does not link lull.
find_package(OpenMP QUIET COMPONENTS C)
if(OpenMP_C_FOUND)
  add_executable(heat heat.c)
  target_link_libraries(heat PRIVATE OpenMP::OpenMP_C)
  set_target_properties(heat PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endif()

add_subdirectory(adapters)
add_subdirectory(service)
