if(TARGET lull-cli AND TARGET lull-mpi)
  add_subdirectory(common)
  add_subdirectory(mpi)
endif()
