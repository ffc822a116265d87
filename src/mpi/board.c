/*
 * How ranks meet without knowing who will come, since some may run without the preload.
 *
 * Before MPI starts, the first rank on the host listens on the job's name, and the others connect.
 * Starting MPI takes all ranks, so afterwards the first finds every connection queued, and sends
 * the memory down each. Nobody waits for a rank that has not shown itself.
 */
#include "mpi/board.h"

#include "host/link.h"
#include "mpi/launcher.h"
#include "wait/poll.h"

#include <lull/clock.h>

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LAYOUT_VERSION = 1
};

/* For a first rank that has the name but has been stopped since. */
#define PATIENCE_NS (2 * LULL_SECOND)

/* For one that is about to listen. Where ranks start apart, it may instead have just stopped. */
#define CONNECT_NS (200 * LULL_MS)

static struct lull_board own_board;
struct lull_board *lull_board = &own_board;

static int listener = -1;
static int link_to_first = -1;

void lull_board_announce(void)
{
    uint64_t job = 0;
    if (!lull_launcher_job(&job)) {
        return;
    }
    char name[64];
    (void)snprintf(name, sizeof name, "mpi-%d-%zu-%" PRIx64, LAYOUT_VERSION,
                   sizeof(struct lull_board), job);
    listener = lull_link_listen(name);
    if (listener == -EADDRINUSE) {
        link_to_first = lull_link_connect(name, lull_now() + CONNECT_NS);
    }
}

static bool map_board(int memory)
{
    void *address = mmap(NULL, sizeof *lull_board, PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);
    if (address != MAP_FAILED) {
        lull_board = address;
    }
    return address != MAP_FAILED;
}

static void hand_out(int memory)
{
    static const struct lull_letter letter = {.version = LAYOUT_VERSION};
    uint64_t deadline = lull_now() + PATIENCE_NS;
    struct pollfd queue = {.fd = listener, .events = POLLIN};
    while (lull_poll_descriptors(&queue, 1, 0) > 0 && lull_now() < deadline) {
        int link = lull_link_accept(listener, 0);
        if (link >= 0) {
            lull_link_send(link, &letter, &memory, 1);
            close(link);
        } else if (link != -ETIMEDOUT) { /* which is what another user's connection gives */
            return;
        }
    }
}

static void join_as_first(void)
{
    int memory = memfd_create("lull-mpi", MFD_CLOEXEC);
    if (memory < 0) {
        return;
    }
    if (fchmod(memory, S_IRUSR | S_IWUSR) == 0 && ftruncate(memory, sizeof *lull_board) == 0 &&
        map_board(memory)) {
        lull_board->sleepers.shared = true;
        hand_out(memory);
    }
    close(memory);
}

static void join_as_guest(void)
{
    struct lull_letter letter;
    int memory = -1;
    if (lull_link_receive(link_to_first, &letter, &memory, 1, lull_now() + PATIENCE_NS) == 0) {
        map_board(memory);
        close(memory);
    }
}

void lull_board_join(void)
{
    if (listener >= 0) {
        join_as_first();
        close(listener);
    } else if (link_to_first >= 0) {
        join_as_guest();
        close(link_to_first);
    }
    atomic_fetch_add_explicit(&lull_board->ranks, 1, memory_order_relaxed);
}
