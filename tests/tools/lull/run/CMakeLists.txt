foreach(name start ending terminal)
  lull_python_test(${name})
endforeach()
