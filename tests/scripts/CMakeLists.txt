lull_python_test(setup)
