# These tests reach the rendezvous through a job's join, as a user does.
lull_test(rendezvous LINK test-job-fixture WRAP lull_rendezvous_begin)
