lull_test(ring)
