/* Opens a rank's listening liveness sockets, announces its exit on them, and closes them. */
#include "job/failure/listener.h"

#include "sys/error.h"
#include "sys/nanoseconds.h"

#include <fcntl.h>
#include <netdb.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

struct lull_listeners {
    struct lull_listeners *next;
    int fds[1 + LULL_MAX_RAILS];
    int count;
    /* A descriptor to close if there is none left for accepting a connection, or -1. */
    int spare_fd;
    bool has_announced;
};

/* The mutex guards this list of the listeners of all jobs in the process, and their contents. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct lull_listeners *all_listeners;

static void lock(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

/* Returns whether the spare descriptor was still open. */
static bool close_spare(struct lull_listeners *listeners)
{
    if (listeners->spare_fd < 0) {
        return false;
    }
    close(listeners->spare_fd);
    listeners->spare_fd = -1;
    return true;
}

static void close_sockets(struct lull_listeners *listeners)
{
    close_spare(listeners);
    while (listeners->count > 0) {
        close(listeners->fds[--listeners->count]);
    }
}

/* A forked child that kept its parent's sockets open would hide the parent's death. */
static void close_in_child(void)
{
    for (struct lull_listeners *each = all_listeners; each != NULL; each = each->next) {
        close_sockets(each);
    }
    unlock();
}

__attribute__((constructor)) static void register_fork_handlers(void)
{
    pthread_atfork(lock, unlock, close_in_child);
}

/*
 * Binds a new socket to the first `length` bytes of `address`. It then overwrites `address`, which
 * has `capacity` bytes, with the address that the kernel has assigned.
 */
static int listen_at(lull_job *job, struct sockaddr *address, socklen_t length, socklen_t capacity)
{
    struct lull_listeners *listeners =
        job->listeners != NULL ? job->listeners : malloc(sizeof *listeners);
    if (listeners == NULL) {
        return lull_fail_memory();
    }
    lock();
    if (job->listeners == NULL) {
        *listeners = (struct lull_listeners){.next = all_listeners, .spare_fd = -1};
        job->listeners = all_listeners = listeners;
    }
    int result = 0;
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0) {
        listeners->fds[listeners->count++] = fd;
    }
    if (fd < 0 || bind(fd, address, length) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, address, &capacity) < 0) {
        result = lull_fail_errno("listen on a liveness socket");
    } else if (listeners->spare_fd < 0) {
        listeners->spare_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
        result = listeners->spare_fd < 0 ? lull_fail_errno("reserve a descriptor") : 0;
    }
    unlock();
    return result;
}

int lull_liveness_listen_on_node(lull_job *job, struct lull_peer_info *info)
{
    /* Given only the family, the kernel picks an abstract name of five characters. */
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int result =
        listen_at(job, (struct sockaddr *)&address, sizeof address.sun_family, sizeof address);
    memcpy(info->header.liveness_name, address.sun_path + 1, sizeof info->header.liveness_name - 1);
    return result;
}

static bool reaches_other_hosts(const union lull_socket_address *address)
{
    return address->any.sa_family == AF_INET
               ? ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT != IN_LOOPBACKNET
               : !IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr) &&
                     !IN6_IS_ADDR_LINKLOCAL(&address->v6.sin6_addr);
}

/* Launchers reach a host by its name, so the other hosts can most likely reach that address too. */
static void listen_on_host_name(lull_job *job, struct lull_peer_header *header)
{
    char name[LULL_HOST_NAME_BYTES + 1] = "";
    memcpy(name, header->host_name, sizeof header->host_name);
    struct addrinfo *addresses = NULL;
    if (getaddrinfo(name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &addresses) != 0) {
        return;
    }
    for (const struct addrinfo *next = addresses; next != NULL; next = next->ai_next) {
        union lull_socket_address address = {0};
        memcpy(&address, next->ai_addr, lull_min(next->ai_addrlen, sizeof address));
        if (reaches_other_hosts(&address)) {
            if (listen_at(job, &address.any, sizeof address, sizeof address) == 0) {
                header->host_address = address;
            }
            break;
        }
    }
    freeaddrinfo(addresses);
}

int lull_liveness_listen_on_rails(lull_job *job, struct lull_peer_info *info)
{
    int result = 0;
    bool has_address = false;
    for (int rail = 0; result == 0 && rail < info->header.rail_count; rail++) {
        union lull_socket_address *address = &info->rails[rail].liveness_address;
        if (address->any.sa_family != AF_UNSPEC) {
            result = listen_at(job, &address->any, sizeof *address, sizeof *address);
            has_address = true;
        }
    }
    if (!has_address) {
        listen_on_host_name(job, &info->header);
    }
    return result;
}

void lull_liveness_announce(lull_job *job, uint64_t code)
{
    struct lull_listeners *listeners = job->listeners;
    if (listeners == NULL) {
        return;
    }
    lock();
    for (int index = 0; !listeners->has_announced && index < listeners->count; index++) {
        int fd = 0;
        while ((fd = accept4(listeners->fds[index], NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) >=
                   0 ||
               errno == ECONNABORTED ||
               ((errno == EMFILE || errno == ENFILE) && close_spare(listeners))) {
            if (fd >= 0) {
                send(fd, &code, sizeof code, MSG_NOSIGNAL);
                close(fd);
            }
        }
    }
    listeners->has_announced = true;
    unlock();
}

void lull_listeners_free(struct lull_listeners *listeners)
{
    lock();
    for (struct lull_listeners **link = &all_listeners; *link != NULL; link = &(*link)->next) {
        if (*link == listeners) {
            *link = listeners->next;
            close_sockets(listeners);
            break;
        }
    }
    unlock();
    free(listeners);
}
