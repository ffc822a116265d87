lull_test(accesses LINK test-job-fixture)
lull_test(ordering LINK test-job-fixture)
lull_test(signals LINK test-job-fixture)
# qemu-user, which runs the tests for Arm, ignores MADV_DONTDUMP.
lull_test(on_node LINK test-job-fixture)
set_tests_properties(job/rma/on_node PROPERTIES LABELS once)
