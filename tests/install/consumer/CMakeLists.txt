# A project outside lull's. It fetches lull from REPOSITORY if that is set, and otherwise finds it.
cmake_minimum_required(VERSION 3.21)
project(consumer LANGUAGES C CXX)

if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(lull GIT_REPOSITORY ${REPOSITORY} GIT_TAG ${COMMIT})
  FetchContent_MakeAvailable(lull)
else()
  find_package(lull 0.1 REQUIRED COMPONENTS ${PARTS})
endif()

foreach(suffix "" -static)
  add_executable(hello${suffix} ../../../examples/hello.c)
  add_executable(wait${suffix} ../wait.cpp)
  target_link_libraries(hello${suffix} PRIVATE lull::job${suffix})
  target_link_libraries(wait${suffix} PRIVATE lull::lull${suffix})
endforeach()

if(TARGET lull::uring)
  add_executable(uring ../../../examples/adapters/uring.c)
  target_compile_definitions(uring PRIVATE _GNU_SOURCE)
  target_link_libraries(uring PRIVATE lull::uring)
endif()
