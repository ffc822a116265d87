# Builds the libraries' sources again, with a call before every load and store. The compiler emits
# those calls for ThreadSanitizer, so this cannot be combined with a real sanitizer.
if(LULL_SANITIZE OR NOT TARGET lull::job)
  return()
endif()

add_library(lull-instrumented OBJECT)
set(libraries lull-objects lull-node-objects lull-job-objects)
if(LULL_JOB_OFI_FOUND)
  list(APPEND libraries lull-adapter-objects lull-ofi-source-objects)
endif()
foreach(objects ${libraries})
  get_target_property(folder ${objects} SOURCE_DIR)
  get_target_property(sources ${objects} SOURCES)
  foreach(source ${sources})
    cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${folder} NORMALIZE)
    target_sources(lull-instrumented PRIVATE ${source})
    get_property(definitions SOURCE ${source} DIRECTORY ${folder} PROPERTY COMPILE_DEFINITIONS)
    set_property(SOURCE ${source} PROPERTY COMPILE_DEFINITIONS ${definitions})
  endforeach()
  target_include_directories(lull-instrumented PRIVATE
                             $<TARGET_PROPERTY:${objects},INCLUDE_DIRECTORIES>)
  target_compile_definitions(lull-instrumented PRIVATE
                             $<TARGET_PROPERTY:${objects},COMPILE_DEFINITIONS>)
endforeach()
target_include_directories(lull-instrumented SYSTEM PRIVATE ${LULL_JOB_OFI_INCLUDE_DIRS}
                           ${LULL_JOB_PMIX_INCLUDE_DIRS})
# Without builtins every memcpy and memset stays a call, which the linker then wraps.
target_compile_options(lull-instrumented PRIVATE -fsanitize=thread -fno-builtin -U_FORTIFY_SOURCE
                       $<$<C_COMPILER_ID:GNU>:-Wno-tsan -U__SANITIZE_THREAD__>)

lull_test(count SOURCES access_table.c hooks.c $<TARGET_OBJECTS:lull-instrumented>
          WRAP memcpy memmove memset)
