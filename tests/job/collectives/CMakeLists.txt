lull_test(barrier LINK test-job-fixture)
lull_test(reductions LINK test-job-fixture)
lull_test(redistribute LINK test-job-fixture WRAP process_vm_readv)
