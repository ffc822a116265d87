/*
 * Makes the installed PMIx header look like that of PMIx 3.2, in the ways that matter to lull. No
 * package offers the real one. test_launchers.py checks that lull uses no other newer name.
 */
#include_next <pmix.h>

#undef PMIX_ERR_PROC_TERM_WO_SYNC
#undef PMIX_ERR_EXIT_NONZERO_TERM
#undef PMIX_ERR_PROC_ABORTED_BY_SIG
#undef PMIX_ERR_PROC_KILLED_BY_CMD

#define PMIx_Register_event_handler PMIx_Register_event_handler_of_3_2
void PMIx_Register_event_handler(pmix_status_t codes[], size_t code_count, pmix_info_t info[],
                                 size_t info_count, pmix_notification_fn_t handler,
                                 pmix_hdlr_reg_cbfunc_t registered, void *arg);
