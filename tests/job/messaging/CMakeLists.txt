lull_test(backpressure LINK test-job-fixture)
lull_test(messages LINK test-job-fixture)
lull_test(threads LINK test-job-fixture)
lull_test(wakeups LINK test-job-fixture)
