lull_test(ring)
lull_test(rewind LINK lull::job-static)
