/*
 * Counts words in a hash table that is spread over the ranks.
 *
 * Every rank runs several threads. Each asks rank 0 for a slice of a file, and sends every word in
 * it to the rank that owns that word. Once nothing is left in flight, the ranks send their counts
 * to rank 0, which prints them.
 */
#include "memory.h"
#include "table.h"
#include "text.h"

#include <lull/job.h>

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

enum {
    MAX_THREADS = 256,
    SLICE_BYTES = 256 * 1024,
    NO_FILE = -1
};

enum handler {
    ON_REQUEST,
    ON_SLICE,
    ON_WORD,
    ON_TOTAL,
    HANDLER_COUNT
};

static const char help[] =
    "Usage: [lull run -n N] wordcount [--threads N] [--top N] [FILE...]\n"
    "\n"
    "Prints each word with its count, commonest first. A word is a run of ASCII letters,\n"
    "digits, underscores and bytes above 127. With no FILE, or for -, reads standard input.\n"
    "\n"
    "  --threads N  threads in each rank (default 3)\n"
    "  --top N      print the N commonest words alone";

struct slice {
    int64_t start;
    int64_t end;
    int file;   /* an index into `files`, or NO_FILE when none is left */
    int worker; /* who asked for it */
};

struct worker {
    struct rank *rank;
    pthread_t thread;
    struct slice slice;
    atomic_bool answered;
};

/* This process's state, which every handler gets. */
struct rank {
    lull_job *job;
    char **files;
    int file_count;
    int thread_count;
    int top;
    struct worker workers[MAX_THREADS];
    struct table *counts; /* of the words that this rank owns */
    atomic_bool failed;

    /* On rank 0 alone. */
    struct slice *slices;
    size_t slice_count;
    atomic_size_t next_slice;
    struct table *totals;
};

static void check(int result)
{
    if (result < 0) {
        fprintf(stderr, "wordcount: %s\n", lull_last_error());
        _Exit(EXIT_FAILURE);
    }
}

static void on_request(lull_job *job, const lull_message *message, void *arg)
{
    (void)job;
    struct rank *rank = arg;
    size_t next = atomic_fetch_add(&rank->next_slice, 1);
    struct slice slice = {.file = NO_FILE};
    if (next < rank->slice_count)
        slice = rank->slices[next];
    slice.worker = *(const int *)message->data;
    check(lull_reply(message, ON_SLICE, &slice, sizeof slice, 0));
}

/* It runs on whichever thread is making progress, which need not be the one that asked. */
static void on_slice(lull_job *job, const lull_message *message, void *arg)
{
    (void)job;
    struct rank *rank = arg;
    const struct slice *slice = message->data;
    struct worker *worker = &rank->workers[slice->worker];
    /* The worker clears the flag when it has finished with `slice`, so this may overwrite it. */
    if (!atomic_load(&worker->answered)) {
        worker->slice = *slice;
        atomic_store(&worker->answered, true);
    }
}

static void on_word(lull_job *job, const lull_message *message, void *arg)
{
    (void)job;
    struct rank *rank = arg;
    table_add(rank->counts, message->data, message->size, 1);
}

static void on_total(lull_job *job, const lull_message *message, void *arg)
{
    (void)job;
    struct rank *rank = arg;
    const uint64_t *count = message->data;
    table_add(rank->totals, (const char *)(count + 1), message->size - sizeof *count, *count);
}

static void send_word(const char *word, size_t size, void *arg)
{
    lull_job *job = arg;
    int owner = (int)((table_hash(word, size) >> 32) % (uint64_t)lull_job_size(job));
    check(lull_send(job, owner, ON_WORD, word, size, 0, LULL_FOREVER));
}

static void count_slice(struct rank *rank, struct slice slice)
{
    if (!text_read_words(rank->files[slice.file], slice.start, slice.end, send_word, rank->job))
        atomic_store(&rank->failed, true);
}

static bool is_answered(void *arg)
{
    struct worker *worker = arg;
    return atomic_load(&worker->answered);
}

static void *work(void *arg)
{
    struct worker *worker = arg;
    struct rank *rank = worker->rank;
    int index = (int)(worker - rank->workers);
    for (;;) {
        atomic_store(&worker->answered, false);
        check(lull_send(rank->job, 0, ON_REQUEST, &index, sizeof index, 0, LULL_FOREVER));
        check(lull_progress_until(lull_job_engine(rank->job), is_answered, worker, LULL_FOREVER));
        if (worker->slice.file == NO_FILE)
            return NULL;
        count_slice(rank, worker->slice);
    }
}

/* The last slice has no end, since files such as those in /proc are longer than they say. */
static void cut_into_slices(struct rank *rank, int file, int64_t size)
{
    size_t count = (size_t)(size / SLICE_BYTES) + 1;
    rank->slices =
        allocated(reallocarray(rank->slices, rank->slice_count + count, sizeof *rank->slices));
    for (int64_t start = 0; start <= size; start += SLICE_BYTES) {
        int64_t end = start + SLICE_BYTES <= size ? start + SLICE_BYTES : TEXT_END;
        rank->slices[rank->slice_count++] = (struct slice){start, end, file, 0};
    }
}

static void count_words(struct rank *rank)
{
    /* No handler runs before the first call that makes progress, so the slices need no lock. */
    bool *is_stream = allocated(calloc((size_t)rank->file_count, sizeof *is_stream));
    for (int file = 0; lull_job_rank(rank->job) == 0 && file < rank->file_count; file++) {
        int64_t size = text_shared_size(rank->files[file]);
        is_stream[file] = size < 0;
        if (size >= 0)
            cut_into_slices(rank, file, size);
    }
    for (int i = 0; i < rank->thread_count; i++) {
        rank->workers[i].rank = rank;
        int error = pthread_create(&rank->workers[i].thread, NULL, work, &rank->workers[i]);
        if (error != 0)
            check(lull_set_error(-error, "cannot start a thread: %s", strerror(error)));
    }
    for (int file = 0; file < rank->file_count; file++) {
        if (is_stream[file])
            count_slice(rank, (struct slice){.end = TEXT_END, .file = file});
    }
    for (int i = 0; i < rank->thread_count; i++)
        pthread_join(rank->workers[i].thread, NULL);
    free(is_stream);
    check(lull_job_quiesce(rank->job, LULL_FOREVER));
}

static void send_totals(const struct rank *rank)
{
    const struct entry **entries = table_sorted(rank->counts);
    /* Each of the commonest words of all is among the commonest of the rank that owns it. */
    for (int i = 0; i < rank->top && entries[i] != NULL; i++) {
        struct iovec pieces[] = {{(void *)&entries[i]->count, sizeof entries[i]->count},
                                 {(void *)entries[i]->word, entries[i]->size}};
        check(lull_sendv(rank->job, 0, ON_TOTAL, pieces, 2, 0, LULL_FOREVER));
    }
    free(entries);
}

static void print_totals(struct rank *rank)
{
    const struct entry **entries = table_sorted(rank->totals);
    for (int i = 0; i < rank->top && entries[i] != NULL; i++) {
        printf("%7" PRIu64 " ", entries[i]->count);
        (void)fwrite(entries[i]->word, 1, entries[i]->size, stdout);
        putchar('\n');
    }
    free(entries);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        fprintf(stderr, "wordcount: cannot write the counts: %s\n", strerror(errno));
        atomic_store(&rank->failed, true);
    }
}

static int parse_number(const char *option, const char *text, int most)
{
    char *end = NULL;
    long number = strtol(text, &end, 10);
    if (*end != '\0' || number < 1 || number > most)
        check(lull_set_error(-EINVAL, "%s takes a number from 1 to %d, not '%s'", option, most,
                             text));
    return (int)number;
}

static void parse_arguments(struct rank *rank, int argc, char **argv)
{
    static const struct option options[] = {{"threads", required_argument, NULL, 't'},
                                            {"top", required_argument, NULL, 'n'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    static char dash[] = "-";
    static char *input_alone[] = {dash};

    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        if (option == 't') {
            rank->thread_count = parse_number("--threads", optarg, MAX_THREADS);
        } else if (option == 'n') {
            rank->top = parse_number("--top", optarg, INT_MAX);
        } else {
            fprintf(option == 'h' ? stdout : stderr, "%s\n", help);
            exit(option == 'h' ? EXIT_SUCCESS : EXIT_FAILURE);
        }
    }
    rank->files = optind < argc ? argv + optind : input_alone;
    rank->file_count = optind < argc ? argc - optind : 1;
}

int main(int argc, char **argv)
{
    static const lull_handler_fn handlers[HANDLER_COUNT] = {[ON_REQUEST] = on_request,
                                                            [ON_SLICE] = on_slice,
                                                            [ON_WORD] = on_word,
                                                            [ON_TOTAL] = on_total};

    struct rank rank = {.thread_count = 3, .top = INT_MAX};
    parse_arguments(&rank, argc, argv);
    rank.counts = table_create();
    rank.totals = table_create();
    lull_job_options options = {
        .size = sizeof options, .handlers = handlers, .handler_count = HANDLER_COUNT, .arg = &rank};
    check(lull_job_join(&options, LULL_FOREVER, &rank.job));

    count_words(&rank);
    send_totals(&rank);
    check(lull_job_leave(rank.job, LULL_FOREVER));
    print_totals(&rank); /* only rank 0 has any */

    table_destroy(rank.counts);
    table_destroy(rank.totals);
    free(rank.slices);
    return atomic_load(&rank.failed) ? EXIT_FAILURE : EXIT_SUCCESS;
}
