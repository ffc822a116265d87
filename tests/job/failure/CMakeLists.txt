lull_test(detection SOURCES victim.c LINK test-job-fixture)
lull_test(kills SOURCES victim.c LINK test-job-fixture WRAP accept4)
