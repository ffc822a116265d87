/*
 * Errors that cannot be returned where they occur. A pass continues after a callback fails, and
 * the progress thread has no caller, so both save the error with its message for later.
 */
#ifndef LULL_ENGINE_SAVED_ERROR_H
#define LULL_ENGINE_SAVED_ERROR_H

#include "engine/types.h"

/* Saves `code` and this thread's error message for the end of the pass, unless one is saved. */
void lull_saved_error_record(struct lull_context *context, int code);

/*
 * The same, when the named callback of the source that the thread is using has returned `code`.
 * `count_before` is the value of lull_error_count before the call. If the callback set no error
 * message of its own, this supplies one.
 */
void lull_saved_error_record_callback(struct lull_context *context, const char *callback, int code,
                                      unsigned count_before);

/* Leaves the progress thread's error for the application, unless an earlier one is still there. */
void lull_saved_error_publish(lull_engine *engine, int code);

/* Moves the progress thread's error to `out`. Returns false if there is none. */
bool lull_saved_error_collect(lull_engine *engine, struct lull_saved_error *out);

/* Clears the error, makes its message this thread's, and returns its code. */
int lull_saved_error_report(struct lull_saved_error *error);

#endif
