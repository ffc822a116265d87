/* Tests that the message benchmarks end their process on a stale, damaged or surplus message. */
#include "harness/participant/channel.h"
#include "support/support.h"

#include <sys/wait.h>
#include <unistd.h>

enum {
    SEQUENCE = 0x1234,
    WORDS = 32
};

struct delivery {
    struct channel channel;
    uint64_t words[WORDS];
    size_t size;
};

static struct delivery valid_delivery(void)
{
    struct delivery delivery = {.size = sizeof delivery.words};
    delivery.channel =
        (struct channel){.size_in = delivery.size, .missing = 1, .sequence = SEQUENCE};
    for (size_t i = 0; i < WORDS; i++)
        delivery.words[i] = i == 0 || i == WORDS - 1 ? SEQUENCE : i;
    return delivery;
}

static bool is_accepted(struct delivery delivery)
{
    pid_t child = fork();
    if (child == 0) {
        channel_deliver(&delivery.channel, delivery.words, delivery.size);
        _exit(0);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status) == 0;
}

static void a_valid_message_is_counted_and_can_end_the_trial(void **unused)
{
    (void)unused;
    struct delivery delivery = valid_delivery();
    delivery.channel.missing = 2;
    delivery.channel.reads_every_line = true;
    channel_deliver(&delivery.channel, delivery.words, delivery.size);
    assert_false(delivery.channel.is_last);
    delivery.words[0] = delivery.words[WORDS - 1] = SEQUENCE | 1;
    channel_deliver(&delivery.channel, delivery.words, delivery.size);
    assert_true(delivery.channel.is_last);
    assert_int_equal(delivery.channel.missing, 0);
}

static void a_stale_short_or_extra_message_is_refused(void **unused)
{
    (void)unused;
    struct delivery delivery = valid_delivery();
    delivery.channel.sequence += 2;
    assert_false(is_accepted(delivery));
    delivery = valid_delivery();
    delivery.channel.size_in *= 2;
    assert_false(is_accepted(delivery));
    delivery = valid_delivery();
    delivery.channel.missing = 0;
    assert_false(is_accepted(delivery));
}

static void damage_shows_at_the_ends_and_on_every_line_that_is_read(void **unused)
{
    (void)unused;
    for (size_t word = 0; word < WORDS; word++) {
        bool is_end = word == 0 || word == WORDS - 1;
        struct delivery delivery = valid_delivery();
        delivery.words[word] ^= UINT64_C(1) << 40;
        assert_int_equal(is_accepted(delivery), !is_end);
        delivery.channel.reads_every_line = true;
        assert_int_equal(is_accepted(delivery), !is_end && word % 8 != 0);
    }
}

static void a_message_below_a_word_carries_the_sequence_in_each_byte(void **unused)
{
    (void)unused;
    struct delivery delivery = valid_delivery();
    delivery.size = delivery.channel.size_in = 2;
    memset(delivery.words, SEQUENCE & UINT8_MAX, delivery.size);
    assert_true(is_accepted(delivery));
    delivery.channel.sequence += 2;
    assert_false(is_accepted(delivery));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_valid_message_is_counted_and_can_end_the_trial),
        cmocka_unit_test(a_stale_short_or_extra_message_is_refused),
        cmocka_unit_test(damage_shows_at_the_ends_and_on_every_line_that_is_read),
        cmocka_unit_test(a_message_below_a_word_carries_the_sequence_in_each_byte),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
