lull_test(accesses LINK test-job-fixture)
lull_test(ordering LINK test-job-fixture)
