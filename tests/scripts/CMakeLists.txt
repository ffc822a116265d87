lull_python_test(setup)
lull_python_test(layers)
lull_python_test(links)
