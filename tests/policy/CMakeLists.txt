lull_test(decide)
lull_test(stranger)
