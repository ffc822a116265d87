if(TARGET lull-cli)
  add_subdirectory(lull)
endif()
