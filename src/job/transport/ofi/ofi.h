/*
 * The transport between hosts. Each rail is a reliable, unconnected endpoint with its completion
 * queue, polled by the libfabric adapter's source. One more source runs the handlers, and offers
 * the provider again what it had no room for.
 *
 *   library, devices, rail   loading libfabric, choosing the devices, opening each
 *   close                    closing a rail, where its provider survives that
 *   ofi                      opening and shutting the whole, and what is kept for each other rank
 *   post, send, access       giving parcels to the provider; packets and notes; put, get, atomics
 *   wire, receive            checking what arrives, and acting on it
 *
 * Why packets arrive once and in order: the provider is reliable, the frames of packets between two
 * ranks are numbered, and the receiver holds back one that has overtaken another on a faster rail.
 *
 * Why memory is bounded and no sender is stuck: a rank may have a window of unhandled records at
 * each other rank. The receiver returns credit with every frame, and by itself once it owes a
 * quarter of the window. No record is much over half, so the next always fits in the end.
 * Everything else is acted on as it arrives, so it needs no credit and waits behind no handler.
 *
 * One mutex guards what is kept here. It is never held across a callback of the user's.
 */
#ifndef LULL_JOB_OFI_OFI_H
#define LULL_JOB_OFI_OFI_H

#include "job/failure/failure.h"
#include "job/failure/monitor.h"
#include "job/transport/ofi/devices.h"
#include "job/transport/ofi/wire.h"
#include "job/transport/transport.h"

#include <pthread.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

/* Frames up to this size are untagged, and rxm sends them eagerly. Larger ones are tagged. */
#define LULL_SMALL_FRAME ((size_t)16 << 10)
#define LULL_LARGEST_PACKET ((size_t)1 << 20)
#define LULL_LARGE_FRAME (LULL_LARGEST_PACKET + LULL_LINE_BYTES)

/* A parcel that needs more than this gets a whole large frame, which is kept for the next. */
#define LULL_LARGEST_ALLOCATION ((size_t)96 << 10)

/* A frame with borrowed data goes as its heads, the data and the padding. */
enum {
    LULL_BORROWING_PIECES = 3
};

#define LULL_READ_BACK_BYTES ((size_t)1)

enum lull_parcel_kind {
    LULL_PARCEL_FRAME,
    LULL_PARCEL_WRITTEN_NOTE,
    LULL_PARCEL_PIECE,     /* of a put or a get */
    LULL_PARCEL_READ_BACK, /* of the last byte of a piece that has been put */
    LULL_PARCEL_ATOMIC,    /* no operation, but the memory of one that awaits its answer */
    LULL_PARCEL_RECEIVE
};

/* An operation of the provider's, and the bytes that it sends or receives. */
struct lull_parcel {
    struct fi_context2 context;
    struct lull_parcel *next; /* in the one list that it is on */
    struct lull_parcel *previous;
    enum lull_parcel_kind kind;
    bool has_packets; /* on their way out, or it confirms that those before it have gone */
    bool is_note;
    bool is_last; /* a note that must arrive before the rank leaves */
    bool is_copy; /* a piece that goes through `bytes`, in place of the caller's memory */
    int rank;
    int path;
    unsigned flags;  /* of the packets that have come in it */
    uint32_t number; /* of an atomic */
    size_t size;
    size_t capacity;
    struct lull_access *access;
    struct iovec borrowed; /* a packet's data, which follows `bytes` on the wire */
    atomic_size_t *zero_copy_sends;
    size_t offset; /* of a piece in its access */
    _Alignas(max_align_t) char bytes[];
};

struct lull_parcels {
    struct lull_parcel *first;
    struct lull_parcel *last;
};

struct lull_rail {
    struct lull_ofi *ofi;
    struct lull_rail_stats *view;
    struct fi_info *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *av;
    struct fid_cq *cq;
    struct fid_ep *endpoint;
    struct fid_mr *regions[LULL_REGIONS];
    lull_source *source;
    struct lull_parcels posted;
    bool is_verbs; /* ofi_rxm over verbs, whose device works while nobody polls */
};

struct lull_route {
    struct lull_rail *rail;
    const struct lull_rail_info *other;
    fi_addr_t address;
    uint64_t bulk_bytes; /* in parcels that were not small */
};

/* What is kept for a rank on another host, from the first time that either addresses the other. */
struct lull_remote {
    int rank;
    /* Sending. Counts wrap. */
    uint32_t frames_sent;
    uint32_t charged;  /* bytes of records */
    uint32_t credited; /* of those, the ones that it has handled */
    uint32_t atomics_sent;
    unsigned burst;            /* the last in which it was sent to */
    unsigned burst_sends;      /* and how often */
    bool is_busy;              /* on the list of those with a batch or stalled parcels */
    uint8_t unconfirmed_paths; /* as bits: those on which packets have been injected */
    struct lull_remote *next_busy;
    struct lull_remote *next_unconfirmed;
    struct lull_parcel *batch; /* a frame that takes more packets */
    struct lull_parcels stalled;
    struct lull_parcels atomics;
    /* Receiving. */
    uint32_t frames_taken;
    uint32_t handled;  /* bytes of records */
    uint32_t reported; /* of those, the ones that it has been told of */
    struct lull_parcels early;

    unsigned posted; /* parcels that the provider has, on all the routes */
    int route_count;
    struct lull_route routes[];
};

struct lull_ofi {
    struct lull_transport transport;
    /* Never written after the join. */
    LULL_OWN_LINE lull_job *job;
    struct lull_wire_rules rules;
    uint32_t window;
    bool has_uneven_host;
    struct lull_devices devices;
    /* Read on every pass. */
    LULL_OWN_LINE atomic_bool has_work;

    LULL_OWN_LINE pthread_mutex_t mutex;
    /* Under the mutex. */
    LULL_OWN_LINE int shut_status; /* 0 while the rails are in use */
    unsigned burst;                /* counts the runs of sends with no pause between them */
    uint64_t last_send_ticks;
    struct lull_remote **remotes; /* by rank */
    struct lull_remote *busy;
    struct lull_remote *unconfirmed;
    size_t frames_under_way;   /* parcels with `has_packets` */
    struct lull_parcels inbox; /* frames of packets, in order for each sender */
    struct lull_parcels spares;
    unsigned spare_count;
    bool has_open_rails; /* though it is shut */
    int released_rails;
    struct lull_ofi *next_kept;
    struct lull_rail rails[LULL_MAX_RAILS];

    /* Under the lock of the source that runs the handlers. */
    LULL_OWN_LINE struct lull_reassembly *transfers;
    /* Written by other ranks. */
    LULL_OWN_LINE struct lull_written_note notes[LULL_CONTROL_SLOTS];
};

static inline void lull_ofi_lock(struct lull_ofi *ofi)
{
    pthread_mutex_lock(&ofi->mutex);
}

static inline void lull_ofi_unlock(struct lull_ofi *ofi)
{
    bool has_work = ofi->shut_status == 0 && (ofi->inbox.first != NULL || ofi->busy != NULL);
    if (atomic_load_explicit(&ofi->has_work, memory_order_relaxed) != has_work) {
        atomic_store_explicit(&ofi->has_work, has_work, memory_order_relaxed);
    }
    pthread_mutex_unlock(&ofi->mutex);
}

/* For a caller other than the transport's own sources: posting may undo a sleeper's arming. */
static inline void lull_ofi_unlock_and_notify(struct lull_ofi *ofi)
{
    lull_ofi_unlock(ofi);
    lull_engine_notify(ofi->job->engine);
}

/* Puts it after `previous`, or first if that is NULL. */
static inline void lull_parcels_insert(struct lull_parcels *list, struct lull_parcel *previous,
                                       struct lull_parcel *parcel)
{
    parcel->previous = previous;
    parcel->next = previous != NULL ? previous->next : list->first;
    *(previous != NULL ? &previous->next : &list->first) = parcel;
    *(parcel->next != NULL ? &parcel->next->previous : &list->last) = parcel;
}

static inline void lull_parcels_append(struct lull_parcels *list, struct lull_parcel *parcel)
{
    lull_parcels_insert(list, list->last, parcel);
}

static inline void lull_parcels_remove(struct lull_parcels *list, struct lull_parcel *parcel)
{
    *(parcel != list->first ? &parcel->previous->next : &list->first) = parcel->next;
    *(parcel->next != NULL ? &parcel->next->previous : &list->last) = parcel->previous;
}

/* Takes the first, or returns NULL. */
static inline struct lull_parcel *lull_parcels_take(struct lull_parcels *list)
{
    struct lull_parcel *parcel = list->first;
    if (parcel != NULL) {
        lull_parcels_remove(list, parcel);
    }
    return parcel;
}

static inline struct lull_frame *lull_parcel_frame(struct lull_parcel *parcel)
{
    return (void *)parcel->bytes;
}

/* Its place in the caller's memory. */
static inline char *lull_piece_data(const struct lull_parcel *piece)
{
    return (char *)piece->access->request.data + piece->offset;
}

static inline void lull_rail_count(struct lull_rail *rail, lull_rail_counter counter,
                                   uint64_t amount)
{
    _Atomic uint64_t *total = &rail->view->counters[counter];
    atomic_store_explicit(total, atomic_load_explicit(total, memory_order_relaxed) + amount,
                          memory_order_relaxed);
}

/* ---- With the mutex held. Those that return NULL have failed the job, or found it shut. ---- */

struct lull_remote *lull_ofi_remote(struct lull_ofi *ofi, int rank);

struct lull_parcel *lull_parcel_create(struct lull_ofi *ofi, enum lull_parcel_kind kind,
                                       size_t capacity);

/* Frees a parcel that is on no list, and ends its share of an access with `status`. */
void lull_parcel_end(struct lull_ofi *ofi, struct lull_parcel *parcel, int status);

void lull_parcels_end(struct lull_ofi *ofi, struct lull_parcels *list, int status);

/* A frame whose size is that of its head, with room for `body` more. */
struct lull_parcel *lull_frame_create(struct lull_ofi *ofi, const struct lull_remote *remote,
                                      enum lull_frame_kind kind, size_t body);

static inline void lull_frame_add(struct lull_parcel *parcel, const void *bytes, size_t size)
{
    memcpy(parcel->bytes + parcel->size, bytes, size);
    parcel->size += size;
}

/* Chooses the parcel's rail, and gives it to the provider now or in later progress. */
void lull_ofi_post(struct lull_ofi *ofi, struct lull_remote *remote, struct lull_parcel *parcel);

void lull_ofi_post_batch(struct lull_ofi *ofi, struct lull_remote *remote);
void lull_ofi_mark_busy(struct lull_ofi *ofi, struct lull_remote *remote);

/* Posts the batches and the stalled parcels. Returns whether any went. */
bool lull_ofi_flush(struct lull_ofi *ofi);

/* Fails the job over the provider's `code`, unless a lifeline has a better verdict. */
void lull_ofi_suspect(struct lull_ofi *ofi, enum lull_cause cause, int rank, long code);

/* Ends a parcel that the provider has failed with `code`, and with it the job. */
void lull_ofi_fail(struct lull_ofi *ofi, struct lull_parcel *parcel, long code);

/* Ends a parcel that the provider has sent, written or read, or posts what has to follow it. */
void lull_ofi_succeed(struct lull_rail *rail, struct lull_parcel *parcel);

/* The posted parcel with that address, or NULL: a context may be an injected operation's. */
struct lull_parcel *lull_rail_find(const struct lull_rail *rail, const void *context);

/* Gives a buffer to the provider, to receive into. */
void lull_rail_receive(struct lull_rail *rail, struct lull_parcel *parcel);

/* Ends a piece that is on no list, and puts one that is a copy first among the stalled. */
void lull_ofi_copy_piece(struct lull_ofi *ofi, struct lull_remote *remote,
                         struct lull_parcel *piece);

/* For the two frames of an atomic. The second returns false if nothing was asked. */
void lull_ofi_serve_atomic(struct lull_ofi *ofi, struct lull_remote *remote,
                           const struct lull_frame *frame);
bool lull_ofi_take_old(struct lull_ofi *ofi, struct lull_remote *remote,
                       const struct lull_frame *frame);

/* ---- Without it ---- */

/* Fills in the rest of `entry`. The caller closes the rail even on failure. */
int lull_rail_open(struct lull_rail *rail, const struct lull_device *device,
                   struct lull_rail_info *entry);

/* Posts its receives and adds its source, whose release closes it. */
int lull_rail_start(struct lull_rail *rail);

void lull_rail_close(void *arg);

/* Frees the structure itself, unless a rail has stayed open. */
void lull_ofi_free(struct lull_ofi *ofi);

/* The adapter's callbacks; `arg` is the rail. */
void lull_rail_complete(lull_source *source, const void *entries, const fi_addr_t *senders,
                        size_t count, void *arg);
void lull_rail_failed(lull_source *source, const struct fi_cq_err_entry *entry, void *arg);

/* The `poll` of the source that runs the handlers. */
int lull_ofi_deliver(lull_source *source, void *arg);

/* The calls of job/transport/transport.h. */
bool lull_ofi_push(struct lull_transport *transport, int rank, struct lull_packet *packet);
void lull_ofi_tell(struct lull_transport *transport, int rank,
                   const struct lull_control_header *note, const void *data);
bool lull_ofi_see_off(struct lull_transport *transport);
void lull_ofi_access(struct lull_transport *transport, struct lull_access *access);

#endif
