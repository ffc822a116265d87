/* Each rank greets the next. Run it as: lull run -n 4 ./hello */
#include <lull/job.h>

#include <stdio.h>

static void greet(lull_job *job, const lull_message *message, void *arg)
{
    (void)arg;
    printf("rank %d got \"%s\" from rank %d\n", lull_job_rank(job), (const char *)message->data,
           message->rank);
}

int main(void)
{
    const lull_handler_fn handlers[] = {greet};
    lull_job_options options = {.size = sizeof options, .handlers = handlers, .handler_count = 1};
    lull_job *job = NULL;
    int error = lull_job_join(&options, LULL_FOREVER, &job);
    if (error == 0) {
        int next = (lull_job_rank(job) + 1) % lull_job_size(job);
        error = lull_send(job, next, 0, "hello", sizeof "hello", 0, LULL_FOREVER);
    }
    if (error == 0)
        error = lull_job_leave(job, LULL_FOREVER); /* once every message has been handled */
    if (error != 0)
        fprintf(stderr, "hello: %s\n", lull_last_error());
    return error != 0;
}
