/*
 * Rails that share a subnet are paired with each other. If no two rails of the ranks share one, the
 * network is assumed to be routed, so that any rail can reach any other of the same kind.
 */
#include "job/bootstrap/paths.h"

struct pairing {
    const struct lull_directory *directory;
    int own;
    int other;
    bool routed;
};

static bool is_same_address(const union lull_socket_address *first,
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
 * Returns a mask of the rails of `rank` whose address also exists on the host of `other`. Such a
 * device is loopback or a bridge for containers, and cannot reach another host.
 */
static unsigned find_host_local_rails(const struct lull_directory *directory, int rank, int other)
{
    unsigned rails = 0;
    if (directory->peers[rank].machine == directory->peers[other].machine) {
        return 0;
    }
    for (int rail = 0; rail < directory->peers[rank].rail_count; rail++) {
        for (int other_rail = 0; other_rail < directory->peers[other].rail_count; other_rail++) {
            const struct lull_rail_info *first = lull_directory_rail(directory, rank, rail);
            const struct lull_rail_info *second = lull_directory_rail(directory, other, other_rail);
            if (first->liveness_address.any.sa_family == second->liveness_address.any.sa_family &&
                is_same_address(&first->liveness_address, &second->liveness_address)) {
                rails |= 1U << rail;
            }
        }
    }
    return rails;
}

/*
 * Pairs unused rails with each other first. Each rail that is left over then shares the least used
 * partner, so that every rail carries traffic.
 */
static int pair_rails(const struct pairing *pairing, struct lull_path paths[LULL_MAX_PATHS])
{
    const struct lull_directory *directory = pairing->directory;
    unsigned own_unusable = find_host_local_rails(directory, pairing->own, pairing->other);
    unsigned other_unusable = find_host_local_rails(directory, pairing->other, pairing->own);
    int own_count = directory->peers[pairing->own].rail_count;
    int other_count = directory->peers[pairing->other].rail_count;
    int own_uses[LULL_MAX_RAILS] = {0};
    int other_uses[LULL_MAX_RAILS] = {0};
    int count = 0;
    for (int max_uses = 0; max_uses < LULL_MAX_RAILS; max_uses++) {
        for (int index = 0; index < own_count * other_count && count < LULL_MAX_PATHS; index++) {
            struct lull_path path = {.own = index / other_count, .other = index % other_count};
            if ((own_unusable >> path.own & 1) == 0 && (other_unusable >> path.other & 1) == 0 &&
                (own_uses[path.own] == 0 || other_uses[path.other] == 0) &&
                own_uses[path.own] + other_uses[path.other] <= max_uses &&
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
    int count = pair_rails(&pairing, paths);
    pairing.routed = true;
    return count > 0 ? count : pair_rails(&pairing, paths);
}

bool lull_directory_has_uneven_node(const struct lull_directory *directory)
{
    for (int rank = 0; rank < (int)directory->ranks; rank++) {
        int leader = directory->peers[rank].leader;
        if (leader != rank &&
            (directory->peers[rank].rail_count != directory->peers[leader].rail_count ||
             !is_same_address(&lull_directory_rail(directory, rank, 0)->liveness_address,
                              &lull_directory_rail(directory, leader, 0)->liveness_address))) {
            return true;
        }
    }
    return false;
}
