/* The sends: checking, the direct push, and waiting for room. */
#include "engine/private.h"
#include "job/job.h"
#include "job/messaging/receive.h"
#include "sys/error.h"
#include "wait/wait.h"

#include <stdio.h>

/*
 * A thread that only sends still looks at its own queue this often. Otherwise the replies to a
 * flood would pile up in the receiver's backlog.
 */
enum {
    SENDS_PER_CHECK = 31 /* a prime, so that a loop over several jobs checks each in turn */
};

static LULL_THREAD_LOCAL unsigned sends_until_check;

static LULL_OUT_OF_LINE int refuse(const lull_job *job, int rank, unsigned handler, size_t size,
                                   unsigned flags)
{
    if (rank < 0 || rank >= job->size) {
        return lull_job_refuse_rank(job, rank);
    }
    if (!lull_directory_has_handler(&job->directory, rank, handler)) {
        return lull_set_error(-EINVAL, "rank %d has no handler %u", rank, handler);
    }
    if (size > LULL_MAX_MESSAGE_SIZE) {
        return lull_set_error(-EMSGSIZE, "a message's size is %zu bytes, and the limit is %zu",
                              size, LULL_MAX_MESSAGE_SIZE);
    }
    return lull_set_error(-EINVAL, "a send has no flag %#x", flags & ~LULL_ORDERED);
}

static int refuse_null_data(void)
{
    return lull_fail(-EINVAL, "a message's data is NULL, and its size is not 0");
}

LULL_INLINE struct lull_packet_header make_header(const lull_job *job, unsigned handler,
                                                  size_t size, unsigned flags)
{
    return (struct lull_packet_header){.size = (uint32_t)size,
                                       .sender = job->rank,
                                       .handler = (uint16_t)handler,
                                       .flags = (uint16_t)flags};
}

/* Fills in all but the cursor. */
LULL_INLINE int address(lull_job *job, struct lull_outgoing *message, int rank, unsigned handler,
                        size_t size, unsigned flags)
{
    if (LULL_UNLIKELY((unsigned)rank >= (unsigned)job->size ||
                      !lull_directory_has_handler(&job->directory, rank, handler) ||
                      size > LULL_MAX_MESSAGE_SIZE || (flags & ~LULL_ORDERED) != 0)) {
        return refuse(job, rank, handler, size, flags);
    }
    message->rank = rank;
    message->left = size;
    message->packet.header = make_header(job, handler, size, flags);
    if (LULL_UNLIKELY(size > lull_job_transport(job, rank)->max_packet_size)) {
        lull_outgoing_split(message,
                            atomic_fetch_add_explicit(&job->transfers, 1, memory_order_relaxed));
    }
    return 0;
}

static int address_pieces(lull_job *job, struct lull_outgoing *message, int rank, unsigned handler,
                          const struct iovec *pieces, size_t count, unsigned flags)
{
    if (count > LULL_MAX_PIECES) {
        return lull_set_error(-EINVAL, "a message has %zu pieces, and the limit is %u", count,
                              LULL_MAX_PIECES);
    }
    size_t size = 0;
    for (size_t index = 0; index < count; index++) {
        if (pieces == NULL || (pieces[index].iov_base == NULL && pieces[index].iov_len != 0)) {
            return refuse_null_data();
        }
        size = pieces[index].iov_len < SIZE_MAX - size ? size + pieces[index].iov_len : SIZE_MAX;
    }
    message->packet.cursor = (struct lull_cursor){.next = pieces};
    return address(job, message, rank, handler, size, flags);
}

struct attempt {
    lull_job *job;
    struct lull_transport *transport;
    struct lull_outgoing *message;
    bool is_last_try; /* at a message in parts */
    bool finished;
};

static bool is_held_back(const lull_job *job, const struct lull_outgoing *message)
{
    return !lull_outgoing_has_begun(message) &&
           (atomic_load(&job->backlog.copied_bytes) != 0 ||
            lull_backlog_has_lane_for(&job->backlog, message->rank));
}

/*
 * The parts of a send that times out are thrown away. If each try of a caller's loop took what room
 * there was, a slower receiver would never have enough for the whole.
 */
static bool would_be_cut_short(const struct attempt *attempt)
{
    const struct lull_outgoing *message = attempt->message;
    return attempt->is_last_try && !lull_outgoing_has_begun(message) &&
           !attempt->transport->has_room(attempt->transport, message->rank, message->left);
}

/* Ends a wait after any headway, so that each wait for room starts with a fresh policy. */
static bool make_headway(void *arg)
{
    struct attempt *attempt = arg;
    size_t left = attempt->message->left;
    attempt->finished = !is_held_back(attempt->job, attempt->message) &&
                        !would_be_cut_short(attempt) &&
                        lull_outgoing_advance(attempt->message, attempt->transport);
    return attempt->finished || attempt->message->left != left;
}

static void request_room(void *arg)
{
    struct attempt *attempt = arg;
    attempt->transport->request_room(attempt->transport, attempt->message->rank);
}

static enum lull_peer locate_receiver(void *arg, int cpu)
{
    struct attempt *attempt = arg;
    struct lull_transport *transport = attempt->transport;
    return lull_peer_on(transport->cpu_of(transport, attempt->message->rank), cpu);
}

static int wait_for_room(lull_job *job, struct lull_outgoing *message, uint64_t deadline)
{
    struct attempt attempt = {.job = job,
                              .transport = lull_job_transport(job, message->rank),
                              .message = message,
                              .is_last_try =
                                  lull_outgoing_is_split(message) && lull_now() >= deadline};
    const struct lull_wait_ops ops = {
        .ready = make_headway, .arg = &attempt, .prepare = request_room, .locate = locate_receiver};
    int result = 0;
    while (result == 0 && !attempt.finished) {
        result = lull_progress_until_ops(job->engine, &ops, deadline);
    }
    if (result < 0 && lull_outgoing_has_begun(message)) {
        lull_backlog_add_cancellation(job, message);
    }
    if (result == -ETIMEDOUT && lull_now() >= deadline) {
        return lull_set_error(result, "at the deadline, %s rank %d",
                              is_held_back(job, message) ? "the backlog still held back a send to"
                                                         : "there was no room in the queue of",
                              message->rank);
    }
    return result;
}

static LULL_OUT_OF_LINE int send_slowly(lull_job *job, struct lull_outgoing *message,
                                        uint64_t deadline)
{
    if (lull_job_has_failed(job)) {
        return lull_job_status(job, NULL);
    }
    if (!lull_in_callback()) {
        return wait_for_room(job, message, deadline);
    }
    if (!lull_outgoing_is_split(message) &&
        !lull_backlog_has_lane_for(&job->backlog, message->rank) &&
        lull_outgoing_advance(message, lull_job_transport(job, message->rank))) {
        return 0;
    }
    return lull_backlog_add_copy(job, message);
}

struct lender {
    lull_job *job;
    atomic_size_t zero_copy_sends;
};

static bool is_repaid(void *arg)
{
    const struct lender *lender = arg;
    return atomic_load(&lender->zero_copy_sends) == 0;
}

/* For a wait that no error may end. */
static bool is_repaid_after_a_pass(void *arg)
{
    const struct lender *lender = arg;
    int result = lull_progress(lender->job->engine);
    if (result < 0) {
        lull_backlog_add_error(lender->job, result);
    }
    return is_repaid(arg);
}

/* Only a send that has no deadline can lend its buffer, since a loan cannot be called in. */
static LULL_OUT_OF_LINE int send_on_loan(lull_job *job, struct lull_outgoing *message)
{
    struct lender lender = {.job = job};
    message->packet.zero_copy_sends = &lender.zero_copy_sends;
    int sent = send_slowly(job, message, LULL_FOREVER);
    int result =
        sent < 0 ? sent : lull_progress_until(job->engine, is_repaid, &lender, LULL_FOREVER);
    message->packet.zero_copy_sends = NULL;
    if (result == 0) {
        return lull_job_status(job, NULL);
    }
    char sentence[LULL_ERROR_BYTES];
    (void)snprintf(sentence, sizeof sentence, "%s", lull_last_error());
    /* The message is on its way, so another source's error is not this call's to return. */
    if (sent == 0) {
        lull_backlog_add_error(job, result);
    }
    lull_poll_until(is_repaid_after_a_pass, &lender, LULL_FOREVER);
    return sent < 0 ? lull_set_error(sent, "%s", sentence) : lull_job_status(job, NULL);
}

/* It comes before the push, so that a send which reports an error has delivered nothing. */
static LULL_OUT_OF_LINE int poll_for_input(lull_job *job, struct lull_transport *transport)
{
    bool has_input = transport->may_have_input(transport);
    int result = has_input && !lull_in_callback() ? lull_progress(job->engine) : 0;
    return result < 0 ? result : 0;
}

LULL_INLINE int send_message(lull_job *job, struct lull_outgoing *message, uint64_t deadline)
{
    struct lull_transport *transport = lull_job_transport(job, message->rank);
    if (LULL_UNLIKELY(sends_until_check-- == 0)) {
        sends_until_check = SENDS_PER_CHECK - 1;
        int result = poll_for_input(job, transport);
        if (result < 0) {
            return result;
        }
    }
    if (LULL_UNLIKELY(transport->min_zero_copy_size != 0 &&
                      message->left >= transport->min_zero_copy_size) &&
        deadline == LULL_FOREVER && !lull_in_callback()) {
        return send_on_loan(job, message);
    }
    if (LULL_LIKELY(lull_backlog_is_empty(&job->backlog) && !lull_outgoing_is_split(message) &&
                    transport->push(transport, message->rank, &message->packet))) {
        return 0;
    }
    return send_slowly(job, message, deadline);
}

static LULL_OUT_OF_LINE int send_whole(lull_job *job, int rank, unsigned handler, const void *data,
                                       size_t size, unsigned flags, uint64_t deadline)
{
    if (LULL_UNLIKELY(data == NULL && size != 0)) {
        return refuse_null_data();
    }
    struct lull_outgoing message = {.packet.cursor = {.bytes = data, .length = size}};
    int result = address(job, &message, rank, handler, size, flags);
    return result != 0 ? result : send_message(job, &message, deadline);
}

/* Anything out of the ordinary, errors included, is left to send_whole(). */
LULL_INLINE bool send_quickly(lull_job *job, int rank, unsigned handler, const void *data,
                              size_t size, unsigned flags)
{
    if (LULL_UNLIKELY(handler >= LULL_MAX_HANDLERS || !job->handled_on_host[handler] ||
                      flags > LULL_ORDERED || data == NULL || sends_until_check == 0 ||
                      !lull_backlog_is_empty(&job->backlog))) {
        return false;
    }
    const struct lull_packet_header header = make_header(job, handler, size, flags);
    if (LULL_UNLIKELY(!lull_rings_push_quickly(&job->rings, rank, header, data, size))) {
        return false;
    }
    sends_until_check--;
    return true;
}

int lull_send(lull_job *job, int rank, unsigned handler, const void *data, size_t size,
              unsigned flags, uint64_t deadline)
{
    return send_quickly(job, rank, handler, data, size, flags)
               ? 0
               : send_whole(job, rank, handler, data, size, flags, deadline);
}

int lull_sendv(lull_job *job, int rank, unsigned handler, const struct iovec *pieces, size_t count,
               unsigned flags, uint64_t deadline)
{
    struct lull_outgoing message = {0};
    int result = address_pieces(job, &message, rank, handler, pieces, count, flags);
    return result != 0 ? result : send_message(job, &message, deadline);
}

int lull_send_async(lull_job *job, int rank, unsigned handler, const struct iovec *pieces,
                    size_t count, unsigned flags, lull_done_fn done, void *arg)
{
    if (done == NULL) {
        return lull_fail(-EINVAL, "lull_send_async needs `done`, to say when the data is free");
    }
    struct lull_outgoing message = {0};
    int result = address_pieces(job, &message, rank, handler, pieces, count, flags);
    if (result == 0) {
        result = lull_job_admit(job);
    }
    return result != 0 ? result : lull_backlog_add_borrowed(job, &message, count, done, arg);
}

int lull_reply(const lull_message *message, unsigned handler, const void *data, size_t size,
               unsigned flags)
{
    if (LULL_UNLIKELY(!lull_in_callback())) {
        return lull_fail(-EINVAL, "only a message's handler can reply to it");
    }
    lull_job *job = lull_job_of(message);
    return send_quickly(job, message->rank, handler, data, size, flags)
               ? 0
               : send_whole(job, message->rank, handler, data, size, flags, 0);
}
