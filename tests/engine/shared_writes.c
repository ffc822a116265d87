/* An idle pass writes no memory that threads share. The test makes that memory read-only. */
#include "engine/fixture.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
    MOST_BLOCKS = 64
};

static struct block {
    void *start;
    size_t size;
} blocks[MOST_BLOCKS];
static size_t block_count;

/* The engine and each source get pages of their own. */
TEST_WRAP(void *, aligned_alloc, (size_t alignment, size_t size))
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    CHECK(block_count < MOST_BLOCKS && alignment <= page);
    struct block *block = &blocks[block_count++];
    block->size = (size + page - 1) / page * page;
    block->start = TEST_REAL(aligned_alloc)(page, block->size);
    return block->start;
}

static void protect(size_t count, int protection)
{
    for (size_t index = 0; index < count; index++) {
        CHECK(mprotect(blocks[index].start, blocks[index].size, protection) == 0);
    }
}

static void make_idle_passes(void *arg)
{
    (void)arg;
    CHECK(lull_engine_create(NULL, &engine) == 0);
    add_source((lull_source_options){.poll = count_poll, .pending = test_never});
    add_source((lull_source_options){
        .poll = count_poll, .pending = test_never, .flags = LULL_SOURCE_LOW_PRIORITY});
    add_timer(
        (lull_timer_options){.fire = count_fire, .deadline = lull_now() + 3600 * TEST_SECOND});
    /* What the first pass allocates belongs to this thread, and stays writable. */
    size_t shared = block_count;
    CHECK(shared >= 3 && lull_progress(engine) == 0);
    protect(shared, PROT_READ);
    for (struct test_budget budget = test_budget(10 * TEST_MS); test_budget_left(&budget);) {
        CHECK(lull_progress(engine) == 0);
    }
    full_pass();
    protect(shared, PROT_READ | PROT_WRITE);
    lull_engine_destroy(engine);
}

static void a_pass_over_idle_sources_writes_nothing_shared(void **state)
{
    (void)state;
    test_in_child(make_idle_passes, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pass_over_idle_sources_writes_nothing_shared)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
