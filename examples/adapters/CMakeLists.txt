function(lull_adapter_example name)
  add_executable(example-${name} ${name}.c)
  target_link_libraries(example-${name} PRIVATE ${ARGN})
  set_target_properties(example-${name} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY
                                                                       ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

foreach(adapter verbs ofi ucx uring)
  if(TARGET lull::${adapter})
    lull_adapter_example(${adapter} lull::${adapter})
  endif()
endforeach()

lull_optional_part(LULL_LIBUV "the libuv example" libuv)
if(LULL_LIBUV_FOUND)
  lull_adapter_example(libuv lull::lull PkgConfig::LULL_LIBUV)
endif()
