# `lull info` opens the devices that a job would use, so these tests give it only loopback.
foreach(name main info manual)
  lull_python_test(${name} TEST_OFI=$<BOOL:${LULL_JOB_OFI_FOUND}> FI_PROVIDER=tcp FI_TCP_IFACE=lo
                   FI_OFI_RXM_MSG_RX_SIZE=128)
endforeach()
add_subdirectory(report)
add_subdirectory(run)
