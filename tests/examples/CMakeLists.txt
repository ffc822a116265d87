if(TARGET lull-cli AND TARGET wordcount)
  lull_python_test(hello)
  lull_python_test(wordcount)
endif()
