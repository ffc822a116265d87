lull_test(ring)
lull_test(rewind LINK lull::job-static)
lull_test(copy LINK lull::job-static)
