# The protocols' models, and their real source under Relacy: see docs/internals/checking.md. Neither gains
# from a sanitizer, and Relacy's hooks take the place of ThreadSanitizer's.
if(LULL_SANITIZE OR CMAKE_CROSSCOMPILING)
  return()
endif()

function(lull_model_test name)
  lull_test_command(${name} ${ARGN})
  set_tests_properties(models/${name} PROPERTIES LABELS once)
endfunction()

include(${CMAKE_CURRENT_SOURCE_DIR}/relacy/Relacy.cmake)

file(GLOB models CONFIGURE_DEPENDS spin/*.pml)
foreach(model ${models})
  cmake_path(GET model STEM name)
  lull_model_test(spin-${name} ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/spin/verify.py
                  --cc ${CMAKE_C_COMPILER} ${model})
endforeach()
