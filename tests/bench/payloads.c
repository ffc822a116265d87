/* The message benchmarks end their process on a message that is stale, damaged or one too many. */
#include "harness/participant/channel.h"
#include "support/support.h"

#include <sys/wait.h>
#include <unistd.h>

enum {
    STAMP = 0x1234,
    WORDS = 32
};

struct delivery {
    struct link link;
    uint64_t words[WORDS];
    size_t size;
};

static struct delivery sound_delivery(void)
{
    struct delivery delivery = {.size = sizeof delivery.words};
    delivery.link = (struct link){.size_in = delivery.size, .missing = 1, .stamp = STAMP};
    for (size_t i = 0; i < WORDS; i++)
        delivery.words[i] = i == 0 || i == WORDS - 1 ? STAMP : i;
    return delivery;
}

static bool is_taken(struct delivery delivery)
{
    pid_t child = fork();
    if (child == 0) {
        link_take(&delivery.link, delivery.words, delivery.size);
        _exit(0);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status) == 0;
}

static void a_sound_message_is_counted_and_can_end_the_turn(void **unused)
{
    (void)unused;
    struct delivery delivery = sound_delivery();
    delivery.link.missing = 2;
    delivery.link.reads_every_line = true;
    link_take(&delivery.link, delivery.words, delivery.size);
    assert_false(delivery.link.is_last);
    delivery.words[0] = delivery.words[WORDS - 1] = STAMP | 1;
    link_take(&delivery.link, delivery.words, delivery.size);
    assert_true(delivery.link.is_last);
    assert_int_equal(delivery.link.missing, 0);
}

static void a_stale_short_or_extra_message_is_refused(void **unused)
{
    (void)unused;
    struct delivery delivery = sound_delivery();
    delivery.link.stamp += 2;
    assert_false(is_taken(delivery));
    delivery = sound_delivery();
    delivery.link.size_in *= 2;
    assert_false(is_taken(delivery));
    delivery = sound_delivery();
    delivery.link.missing = 0;
    assert_false(is_taken(delivery));
}

static void damage_shows_at_the_ends_and_on_every_line_that_is_read(void **unused)
{
    (void)unused;
    for (size_t word = 0; word < WORDS; word++) {
        bool is_end = word == 0 || word == WORDS - 1;
        struct delivery delivery = sound_delivery();
        delivery.words[word] ^= UINT64_C(1) << 40;
        assert_int_equal(is_taken(delivery), !is_end);
        delivery.link.reads_every_line = true;
        assert_int_equal(is_taken(delivery), !is_end && word % 8 != 0);
    }
}

static void a_message_below_a_word_carries_the_stamp_in_each_byte(void **unused)
{
    (void)unused;
    struct delivery delivery = sound_delivery();
    delivery.size = delivery.link.size_in = 2;
    memset(delivery.words, STAMP & UINT8_MAX, delivery.size);
    assert_true(is_taken(delivery));
    delivery.link.stamp += 2;
    assert_false(is_taken(delivery));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sound_message_is_counted_and_can_end_the_turn),
        cmocka_unit_test(a_stale_short_or_extra_message_is_refused),
        cmocka_unit_test(damage_shows_at_the_ends_and_on_every_line_that_is_read),
        cmocka_unit_test(a_message_below_a_word_carries_the_stamp_in_each_byte),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
