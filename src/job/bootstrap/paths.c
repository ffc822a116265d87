/*
 * Rails that share a subnet are paired with each other. If no two rails of the ranks share one, the
 * network is assumed to be routed, so that any rail can reach any other of the same kind.
 */
#include "job/bootstrap/paths.h"

static bool is_same_address(const union lull_socket_address *first,
                            const union lull_socket_address *second)
{
    if (first->any.sa_family != second->any.sa_family) {
        return false;
    }
    if (first->any.sa_family == AF_INET6) {
        return IN6_ARE_ADDR_EQUAL(&first->v6.sin6_addr, &second->v6.sin6_addr);
    }
    return first->any.sa_family == AF_INET &&
           first->v4.sin_addr.s_addr == second->v4.sin_addr.s_addr;
}

/*
 * Returns a mask of the rails of `rank` whose address also exists on the host of `peer`. Such a
 * device is loopback or a bridge for containers, and cannot reach another host.
 */
static unsigned find_host_local_rails(const struct lull_directory *directory, int rank, int peer)
{
    unsigned rails = 0;
    if (directory->peers[rank].host_leader == directory->peers[peer].host_leader) {
        return 0;
    }
    for (int rail = 0; rail < directory->peers[rank].rail_count; rail++) {
        for (int peer_rail = 0; peer_rail < directory->peers[peer].rail_count; peer_rail++) {
            const struct lull_rail_info *first = lull_directory_rail(directory, rank, rail);
            const struct lull_rail_info *second = lull_directory_rail(directory, peer, peer_rail);
            if (is_same_address(&first->liveness_address, &second->liveness_address)) {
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
static int pair_rails(const struct lull_directory *directory, int own, int other, bool is_routed,
                      struct lull_path paths[LULL_MAX_PATHS])
{
    unsigned own_unusable = find_host_local_rails(directory, own, other);
    unsigned other_unusable = find_host_local_rails(directory, other, own);
    int own_count = directory->peers[own].rail_count;
    int other_count = directory->peers[other].rail_count;
    int own_uses[LULL_MAX_RAILS] = {0};
    int other_uses[LULL_MAX_RAILS] = {0};
    int count = 0;
    for (int max_uses = 0; max_uses < LULL_MAX_RAILS; max_uses++) {
        for (int index = 0; index < own_count * other_count && count < LULL_MAX_PATHS; index++) {
            struct lull_path path = {.own = index / other_count, .other = index % other_count};
            const struct lull_rail_info *from = lull_directory_rail(directory, own, path.own);
            const struct lull_rail_info *to = lull_directory_rail(directory, other, path.other);
            if ((own_unusable >> path.own & 1) == 0 && (other_unusable >> path.other & 1) == 0 &&
                from->kind == to->kind && (is_routed || from->subnet == to->subnet) &&
                (own_uses[path.own] == 0 || other_uses[path.other] == 0) &&
                own_uses[path.own] + other_uses[path.other] <= max_uses) {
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
    int count = pair_rails(directory, own, other, false, paths);
    return count > 0 ? count : pair_rails(directory, own, other, true, paths);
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
