/* Finding and redirecting inline system calls, in machine code that this file supplies. */
#include "support/support.h"

#include "sys/syscall_sites.h"

#include <errno.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    CODE_BYTES = 16384
};

static unsigned char scanned[CODE_BYTES];
static struct lull_syscall_sites found;

#if defined(__x86_64__)

#define LOAD_FUTEX_NUMBER "\xb8\xca\x00\x00\x00"
#define SYSCALL "\x0f\x05"
#define FIRST_TRY LOAD_FUTEX_NUMBER SYSCALL "\x48\x83\xf8\xda"
#define RETRY "\x81\xe6\x7f\xff\xff\xff" LOAD_FUTEX_NUMBER SYSCALL

enum {
    NOP = 0x90,
    /* Pieces of code that are this far apart do not affect how the other is read. */
    PIECE_BYTES = 96
};

#define PUT(index, text) memcpy(scanned + (size_t)(index)*PIECE_BYTES, text, sizeof(text) - 1)

static bool scan(void)
{
    return lull_syscall_sites_find(scanned, sizeof scanned, &found);
}

/* The pieces from index 2 * count on are left free. */
static void put_known_calls(int count)
{
    memset(scanned, NOP, sizeof scanned);
    for (int index = 0; index < count; index++) {
        PUT(2 * index, FIRST_TRY);
        PUT(2 * index + 1, RETRY);
    }
}

static void every_known_call_is_found(void **state)
{
    (void)state;
    const int counts[] = {0, 1, 19, LULL_MAX_SYSCALL_SITES};
    for (size_t index = 0; index < TEST_COUNT(counts); index++) {
        put_known_calls(counts[index]);
        assert_true(scan());
        assert_int_equal(found.count, counts[index]);
        for (size_t site = 0; site < found.count; site++) {
            assert_ptr_equal(found.sites[site],
                             scanned + 2 * site * PIECE_BYTES + sizeof LOAD_FUTEX_NUMBER - 1);
        }
    }
}

static void bytes_inside_another_instruction_are_no_call(void **state)
{
    (void)state;
    put_known_calls(1);
    PUT(2, "\xe8" SYSCALL "\x00\x00"); /* a `call` whose offset is 0x50f */
    assert_true(scan());
    assert_int_equal(found.count, 1);
}

static void unknown_code_is_refused(void **state)
{
    (void)state;
    put_known_calls(2);
    PUT(4, LOAD_FUTEX_NUMBER SYSCALL); /* a futex call whose result is not tested */
    assert_false(scan());
    put_known_calls(2);
    PUT(4, SYSCALL "\x83\xf8\xda"); /* another test of the result, which only its retry reveals */
    PUT(5, RETRY);
    assert_false(scan());
    put_known_calls(2);
    PUT(4, FIRST_TRY); /* without a retry */
    assert_false(scan());
    put_known_calls(LULL_MAX_SYSCALL_SITES + 1);
    assert_false(scan());
}

/* What the code below loads before its system call, and stores after it. */
struct machine {
    uint64_t rax, rdi, rsi, rdx, r10, r8, r9, rbx, rbp, r12, r13, r14, r15;
    uint64_t flags;
    uint64_t has_avx;
    uint64_t mxcsr;
    uint64_t red_zone[16];
    uint64_t vectors[16][4];
};
_Static_assert(offsetof(struct machine, red_zone) == 128, "the code has these offsets in it");

/* A function that takes a struct machine. It is data here, and runs only as a copy. */
extern const unsigned char site_code[], site_code_end[];
/* clang-format off */
__asm__(".pushsection .rodata\n"
        /* These two move between the structure at %rcx and the registers and the red zone. */
        ".macro lull_test_load\n"
        "    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
        "    mov 128+8*\\n(%rcx), %r11; mov %r11, -128+8*\\n(%rsp)\n"
        "    movups 256+32*\\n(%rcx), %xmm\\n\n"
        "    cmpq $0, 112(%rcx); je 1f; vmovups 256+32*\\n(%rcx), %ymm\\n; 1:\n"
        "    .endr\n"
        "    ldmxcsr 120(%rcx)\n"
        "    .set .Loffset, 0\n"
        "    .irp name, rax, rdi, rsi, rdx, r10, r8, r9, rbx, rbp, r12, r13, r14, r15\n"
        "    mov .Loffset(%rcx), %\\name; .set .Loffset, .Loffset + 8\n"
        "    .endr\n"
        ".endm\n"
        ".macro lull_test_store\n"
        "    .set .Loffset, 0\n"
        "    .irp name, rax, rdi, rsi, rdx, r10, r8, r9, rbx, rbp, r12, r13, r14, r15\n"
        "    mov %\\name, .Loffset(%rcx); .set .Loffset, .Loffset + 8\n"
        "    .endr\n"
        "    lea -128(%rsp), %rsp; pushfq; popq 104(%rcx); lea 128(%rsp), %rsp\n"
        "    stmxcsr 120(%rcx)\n"
        "    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
        "    mov -128+8*\\n(%rsp), %r11; mov %r11, 128+8*\\n(%rcx)\n"
        "    movups %xmm\\n, 256+32*\\n(%rcx)\n"
        "    cmpq $0, 112(%rcx); je 1f; vmovups %ymm\\n, 256+32*\\n(%rcx); 1:\n"
        "    .endr\n"
        ".endm\n"
        "site_code:\n"
        "    .irp name, rbx, rbp, r12, r13, r14, r15, rdi; push %\\name; .endr\n"
        "    mov %rdi, %rcx\n"
        "    lull_test_load\n"
        "    syscall; cmp $-38, %rax\n"
        "    mov (%rsp), %rcx\n"
        "    lull_test_store\n"
        "    .irp name, rdi, r15, r14, r13, r12, rbp, rbx; pop %\\name; .endr\n"
        "    ret\n"
        /* The scan expects a retry, which is never reached. */
        "    and $-129, %esi; syscall\n"
        "site_code_end:\n"
        ".popsection\n");
/* clang-format on */

static struct {
    unsigned calls;
    long number;
    long arguments[6];
    uintptr_t site;
} seen;

/* Makes the system call, and changes every register that a C function may change. */
static long handle(long number, const long arguments[6], uintptr_t site)
{
    seen.calls++;
    seen.number = number;
    seen.site = site;
    memcpy(seen.arguments, arguments, sizeof seen.arguments);
    long result = syscall(number, arguments[0], arguments[1], arguments[2], arguments[3],
                          arguments[4], arguments[5]);
    result = result == -1 ? -errno : result;
    CHECK((uintptr_t)__builtin_frame_address(0) % 16 == 0);
    /* An inexact division sets a flag in MXCSR. */
    volatile double third = 1;
    third = third / 3;
    if (__builtin_cpu_supports("avx")) {
        __asm__ volatile("vzeroall");
    }
    __asm__ volatile(".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
                     "pxor %%xmm\\n, %%xmm\\n\n"
                     ".endr\n"
                     ".irp name, rdi, rsi, rdx, rcx, r8, r9, r10, r11\n"
                     "xor %%\\name, %%\\name\n"
                     ".endr\n" ::
                         : "rdi", "rsi", "rdx", "rcx", "r8", "r9", "r10", "r11", "cc");
    return result;
}

static unsigned char *map_code(void)
{
    unsigned char *code =
        mmap(NULL, CODE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(code != MAP_FAILED);
    memcpy(code, site_code, (uintptr_t)site_code_end - (uintptr_t)site_code);
    CHECK(mprotect(code, CODE_BYTES, PROT_READ | PROT_EXEC) == 0);
    return code;
}

static struct machine run_code(unsigned char *code, struct machine machine)
{
    void (*function)(struct machine *) = NULL;
    memcpy(&function, &code, sizeof function);
    function(&machine);
    return machine;
}

static struct machine random_futex_call(uint64_t *random, int operation)
{
    static const uint32_t word = 0;
    const uint64_t default_mxcsr = 0x1f80;
    uint64_t words[sizeof(struct machine) / sizeof(uint64_t)];
    for (size_t index = 0; index < TEST_COUNT(words); index++) {
        words[index] = test_random(random);
    }
    struct machine machine;
    memcpy(&machine, words, sizeof machine);
    machine.rax = SYS_futex;
    machine.rdi = (uintptr_t)&word;
    machine.rsi = (uint64_t)operation;
    machine.rdx = 1;
    machine.r10 = operation == FUTEX_WAIT_PRIVATE ? 0 : machine.r10;
    machine.mxcsr = default_mxcsr;
    return machine;
}

static void compare_with_the_kernel(bool is_without_avx)
{
    seen.calls = 0;
    unsigned char *stock = map_code();
    unsigned char *patched = map_code();
    assert_true(lull_syscall_sites_find(patched, CODE_BYTES, &found));
    assert_int_equal(found.count, 1);
    found.is_without_avx = is_without_avx;
    assert_int_equal(lull_syscall_sites_redirect(patched, CODE_BYTES, &found, handle), 0);
    /* Each of these results gives other flags when it is compared with -ENOSYS. */
    const int calls[][2] = {{FUTEX_WAKE_PRIVATE, 0}, {FUTEX_WAIT_PRIVATE, -EAGAIN}, {99, -ENOSYS}};
    uint64_t random = test_seed(0);
    for (size_t index = 0; index < TEST_COUNT(calls); index++) {
        struct machine before = random_futex_call(&random, calls[index][0]);
        before.has_avx = !is_without_avx && __builtin_cpu_supports("avx");
        struct machine expected = run_code(stock, before);
        struct machine after = run_code(patched, before);
        assert_int_equal((int64_t)expected.rax, calls[index][1]);
        assert_memory_equal(&after, &expected, sizeof after);
        assert_int_equal(seen.calls, index + 1);
        assert_int_equal(seen.number, SYS_futex);
        assert_memory_equal(seen.arguments, &before.rdi, sizeof seen.arguments);
        assert_int_equal(seen.site, (uintptr_t)found.sites[0] + 6);
    }
    munmap(found.stubs, 1);
    munmap(patched, CODE_BYTES);
    munmap(stock, CODE_BYTES);
}

static void a_redirected_call_leaves_the_state_that_the_kernel_leaves(void **state)
{
    (void)state;
    compare_with_the_kernel(true);
    compare_with_the_kernel(false);
}

static void only_the_older_encoding_rules_out_avx(void **state)
{
    (void)state;
    static const char sse[] = "\x66\x0f\xef\xc0\xf2\x48\x0f\x2a\xc7\xc3"; /* pxor, cvtsi2sd, ret */
    static const char avx[] = "\xc5\xf8\x57\xc0\xc4\xe1\xfb\x2a\xc7\xc3"; /* vxorps, vcvtsi2sd */
    assert_true(lull_syscall_sites_built_without_avx(sse, sizeof sse));
    assert_false(lull_syscall_sites_built_without_avx(avx, sizeof avx));
    assert_false(lull_syscall_sites_built_without_avx(sse, 0));
}

#else

static void only_code_without_inline_calls_is_accepted(void **state)
{
    (void)state;
#if defined(__aarch64__)
    const unsigned char svc[] = {0x01, 0x00, 0x00, 0xd4};
    /* Instructions are aligned, so these bytes are parts of two others. */
    memcpy(scanned + 2, svc, sizeof svc);
    assert_true(lull_syscall_sites_find(scanned, sizeof scanned, &found));
    assert_int_equal(found.count, 0);
    memcpy(scanned + sizeof scanned - sizeof svc, svc, sizeof svc);
#endif
    assert_false(lull_syscall_sites_find(scanned, sizeof scanned, &found));
}

#endif

int main(void)
{
    const struct CMUnitTest tests[] = {
#if defined(__x86_64__)
        cmocka_unit_test(every_known_call_is_found),
        cmocka_unit_test(bytes_inside_another_instruction_are_no_call),
        cmocka_unit_test(unknown_code_is_refused),
        cmocka_unit_test(a_redirected_call_leaves_the_state_that_the_kernel_leaves),
        cmocka_unit_test(only_the_older_encoding_rules_out_avx),
#else
        cmocka_unit_test(only_code_without_inline_calls_is_accepted),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
