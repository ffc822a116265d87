/* Tests which rails are paired and which peer info is rejected, in directories of fake hosts. */
#include "job/bootstrap/paths.h"
#include "support/support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Each rail is three characters: its kind, its subnet and its address there. */
static void store(struct lull_directory *directory, int rank, int host, const char *rails)
{
    struct lull_peer_info info = {.header = {.leader = rank, .host_leader = host}};
    for (size_t at = 0; at < strlen(rails); at += 4) {
        struct lull_rail_info *rail = &info.rails[info.header.rail_count++];
        rail->kind = (uint32_t)rails[at];
        rail->subnet = (uint32_t)rails[at + 1];
        rail->liveness_address.v4 = (struct sockaddr_in){
            .sin_family = AF_INET, .sin_addr.s_addr = rail->subnet << 8 | (uint8_t)rails[at + 2]};
    }
    lull_directory_store(directory, rank, &info);
}

static void check_paths(const char *own, const char *other, int other_host, const char *expected)
{
    struct lull_directory directory = {0};
    void *memory = test_allocate(lull_directory_bytes(2));
    lull_directory_init(&directory, memory, 2);
    store(&directory, 0, 0, own);
    store(&directory, 1, other_host, other);
    struct lull_path paths[LULL_MAX_PATHS];
    char text[4 * LULL_MAX_PATHS] = "";
    for (int path = 0; path < lull_directory_paths(&directory, 0, 1, paths); path++) {
        (void)snprintf(text + strlen(text), 4, "%d%d ", paths[path].own, paths[path].other);
    }
    assert_string_equal(text, expected);
    free(memory);
}

static void rails_are_paired_by_subnet_and_all_are_used(void **state)
{
    (void)state;
    check_paths("ta1 tb1", "tb2 ta2", 1, "01 10 ");
    check_paths("ta1 tb1", "tb2", 1, "10 ");
    check_paths("ta1", "ta2 ta3", 1, "00 01 ");
    check_paths("ta1 ta2 ta3 ta4", "ta5 ta6", 1, "00 11 20 31 ");
    check_paths("ta1 tb1", "tc2 td2", 1, "00 11 ");
    check_paths("va1 ta1", "ta2", 1, "10 ");
    check_paths("va1", "ta2", 1, "");
}

static void an_address_that_both_hosts_have_is_not_used(void **state)
{
    (void)state;
    check_paths("td1 ta1", "td1 ta2", 1, "11 ");
    check_paths("td1 ta1", "td1 tb2", 1, "11 ");
    check_paths("tl1", "tl1", 1, "");
    check_paths("tl1", "tl1", 0, "00 ");
}

/* Rank 0 has a host to itself, and ranks 1 and 2 share one. */
static bool is_uneven(const char *first, const char *second)
{
    struct lull_directory directory = {0};
    void *memory = test_allocate(lull_directory_bytes(3));
    lull_directory_init(&directory, memory, 3);
    store(&directory, 0, 0, "va1");
    store(&directory, 1, 1, first);
    store(&directory, 2, 1, second);
    directory.peers[2].leader = 1;
    bool result = lull_directory_has_uneven_node(&directory);
    free(memory);
    return result;
}

static void a_node_whose_ranks_use_different_devices_is_uneven(void **state)
{
    (void)state;
    assert_false(is_uneven("va2", "va2"));
    assert_false(is_uneven("va2 vb2", "va2 vb2"));
    assert_true(is_uneven("va2", "va3"));
    assert_true(is_uneven("va2 vb2", "va2"));
    assert_true(is_uneven("va2", "va2 vb2"));
}

static void peer_info_is_checked_before_use(void **state)
{
    (void)state;
    const struct lull_peer_info own = {.header = {.version = 2, .rail_count = 1}};
    size_t size = lull_peer_info_bytes(&own);
    assert_int_equal(lull_peer_info_check(&own, size, 1, &own, 0), 0);
    CHECK_ERROR(lull_peer_info_check(&own, size - 1, 1, &own, 0), -EPROTO, "malformed");
    CHECK_ERROR(lull_peer_info_check(&(struct lull_peer_info){.header.version = 3}, 4, 1, &own, 0),
                -EPROTO, "rank 1 has wire version 3");
    struct lull_peer_info bad[] = {own, own, own, own};
    bad[0].header.leader = 2;
    bad[1].header.leader = -1;
    bad[2].header.rail_count = LULL_MAX_RAILS + 1;
    bad[3].header.segment_size = UINT64_MAX;
    for (size_t index = 0; index < TEST_COUNT(bad); index++) {
        CHECK_ERROR(
            lull_peer_info_check(&bad[index], lull_peer_info_bytes(&bad[index]), 1, &own, 0),
            -EPROTO, "malformed");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rails_are_paired_by_subnet_and_all_are_used),
        cmocka_unit_test(an_address_that_both_hosts_have_is_not_used),
        cmocka_unit_test(a_node_whose_ranks_use_different_devices_is_uneven),
        cmocka_unit_test(peer_info_is_checked_before_use),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
