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
    const struct lull_rail_info *own = lull_directory_rail(directory, pairing->own, path.own);
    const struct lull_rail_info *other = lull_directory_rail(directory, pairing->other, path.other);
    return own->kind == other->kind && (pairing->routed || own->subnet == other->subnet);
}

/*
 * The rails, as bits, whose address the other machine has too. Such a device leads nowhere: it is
 * loopback, or a bridge for containers.
 */
static unsigned find_dead_ends(const struct lull_directory *directory, int rank, int other)
{
    unsigned rails = 0;
    if (directory->peers[rank].machine == directory->peers[other].machine) {
        return 0;
    }
    for (int rail = 0; rail < directory->peers[rank].rail_count; rail++) {
        for (int twin = 0; twin < directory->peers[other].rail_count; twin++) {
            const struct lull_rail_info *first = lull_directory_rail(directory, rank, rail);
            const struct lull_rail_info *second = lull_directory_rail(directory, other, twin);
            if (first->liveness_address.any.sa_family == second->liveness_address.any.sa_family &&
                have_one_address(&first->liveness_address, &second->liveness_address)) {
                rails |= 1U << rail;
            }
        }
    }
    return rails;
}

/* Pairs fresh rails first. A rail that is left over then shares a partner, so that all are used. */
static int pair(const struct pairing *pairing, struct lull_path paths[LULL_MAX_PATHS])
{
    const struct lull_directory *directory = pairing->directory;
    unsigned own_dead = find_dead_ends(directory, pairing->own, pairing->other);
    unsigned other_dead = find_dead_ends(directory, pairing->other, pairing->own);
    int own_count = directory->peers[pairing->own].rail_count;
    int other_count = directory->peers[pairing->other].rail_count;
    int own_uses[LULL_MAX_RAILS] = {0};
    int other_uses[LULL_MAX_RAILS] = {0};
    int count = 0;
    for (int most_uses = 0; most_uses < LULL_MAX_RAILS; most_uses++) {
        for (int index = 0; index < own_count * other_count && count < LULL_MAX_PATHS; index++) {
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
                         struct lull_path paths[LULL_MAX_PATHS])
{
    struct pairing pairing = {.directory = directory, .own = own, .other = other};
    int count = pair(&pairing, paths);
    pairing.routed = true;
    return count > 0 ? count : pair(&pairing, paths);
}

bool lull_directory_has_uneven_node(const struct lull_directory *directory)
{
    for (int rank = 0; rank < (int)directory->ranks; rank++) {
        int leader = directory->peers[rank].leader;
        if (leader != rank &&
            (directory->peers[rank].rail_count != directory->peers[leader].rail_count ||
             !have_one_address(&lull_directory_rail(directory, rank, 0)->liveness_address,
                               &lull_directory_rail(directory, leader, 0)->liveness_address))) {
            return true;
        }
    }
    return false;
}
