/*
 * Which rails lead from one rank to another. Rails that share a subnet are paired with each other.
 * Only if no two do is the network taken to be routed, and any may then reach any of its kind.
 */
#include "job/bootstrap/directory.h"

#include <string.h>

struct pairing {
    const struct lull_directory *directory;
    int own;
    int other;
    bool routed;
};

static bool have_one_address(const union lull_socket_address *first,
                             const union lull_socket_address *second)
{
    if (first->any.sa_family == AF_INET6) {
        return IN6_ARE_ADDR_EQUAL(&first->v6.sin6_addr, &second->v6.sin6_addr);
    }
    return first->any.sa_family == AF_INET &&
           first->v4.sin_addr.s_addr == second->v4.sin_addr.s_addr;
}

static bool can_pair(const struct pairing *pairing, struct lull_path path)
{
    const struct lull_directory *directory = pairing->directory;
    const struct lull_rail_entry *own = lull_directory_rail(directory, pairing->own, path.own);
    const struct lull_rail_entry *other =
        lull_directory_rail(directory, pairing->other, path.other);
    return own->kind == other->kind && (pairing->routed || own->subnet == other->subnet);
}

/*
 * The rails, as bits, whose address the other machine has too. Such a device leads nowhere: it is
 * loopback, or a bridge for containers.
 */
static unsigned find_dead_ends(const struct lull_directory *directory, int rank, int other)
{
    unsigned rails = 0;
    if (directory->entries[rank].machine == directory->entries[other].machine) {
        return 0;
    }
    for (int rail = 0; rail < directory->entries[rank].rail_count; rail++) {
        for (int twin = 0; twin < directory->entries[other].rail_count; twin++) {
            const struct lull_rail_entry *first = lull_directory_rail(directory, rank, rail);
            const struct lull_rail_entry *second = lull_directory_rail(directory, other, twin);
            if (first->lifeline.any.sa_family == second->lifeline.any.sa_family &&
                have_one_address(&first->lifeline, &second->lifeline)) {
                rails |= 1U << rail;
            }
        }
    }
    return rails;
}

/* Pairs fresh rails first. A rail that is left over then shares a partner, so that all are used. */
static int pair(const struct pairing *pairing, struct lull_path paths[LULL_MOST_PATHS])
{
    const struct lull_directory *directory = pairing->directory;
    unsigned own_dead = find_dead_ends(directory, pairing->own, pairing->other);
    unsigned other_dead = find_dead_ends(directory, pairing->other, pairing->own);
    int own_count = directory->entries[pairing->own].rail_count;
    int other_count = directory->entries[pairing->other].rail_count;
    int own_uses[LULL_MAX_RAILS] = {0};
    int other_uses[LULL_MAX_RAILS] = {0};
    int count = 0;
    for (int most_uses = 0; most_uses < LULL_MAX_RAILS; most_uses++) {
        for (int index = 0; index < own_count * other_count && count < LULL_MOST_PATHS; index++) {
            struct lull_path path = {.own = index / other_count, .other = index % other_count};
            if ((own_dead >> path.own & 1) == 0 && (other_dead >> path.other & 1) == 0 &&
                (own_uses[path.own] == 0 || other_uses[path.other] == 0) &&
                own_uses[path.own] + other_uses[path.other] <= most_uses &&
                can_pair(pairing, path)) {
                own_uses[path.own]++;
                other_uses[path.other]++;
                paths[count++] = path;
            }
        }
    }
    return count;
}

int lull_directory_paths(const struct lull_directory *directory, int own, int other,
                         struct lull_path paths[LULL_MOST_PATHS])
{
    struct pairing pairing = {.directory = directory, .own = own, .other = other};
    int count = pair(&pairing, paths);
    pairing.routed = true;
    return count > 0 ? count : pair(&pairing, paths);
}

bool lull_directory_has_uneven_host(const struct lull_directory *directory)
{
    for (int rank = 0; rank < (int)directory->ranks; rank++) {
        int leader = directory->entries[rank].leader;
        if (leader != rank &&
            (directory->entries[rank].rail_count != directory->entries[leader].rail_count ||
             !have_one_address(&lull_directory_rail(directory, rank, 0)->lifeline,
                               &lull_directory_rail(directory, leader, 0)->lifeline))) {
            return true;
        }
    }
    return false;
}
