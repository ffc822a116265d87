#include "sys/syscall_sites.h"

#include <errno.h>
#include <string.h>

#if defined(__x86_64__)

#include <cpuid.h>
#include <sys/auxv.h>
#include <sys/mman.h>

/*
 * On x86-64, libgomp makes each futex call like this:
 *
 *     syscall                 0f 05
 *     cmp $-ENOSYS, %rax      48 83 f8 da
 *     (if equal: clear FUTEX_PRIVATE_FLAG, which takes an `and` with ~128, and retry)
 *
 * Those six bytes have room for a jump to a stub. The retry is left alone, since it never runs on a
 * kernel that has futexes.
 */
static const unsigned char first_try[] = {0x0f, 0x05, 0x48, 0x83, 0xf8, 0xda};
static const unsigned char clear_private_flag[] = {0x7f, 0xff, 0xff, 0xff};
static const unsigned char futex_number[] = {0xca, 0x00, 0x00, 0x00};

enum {
    SYSCALL_BYTES = 2,
    JUMP_BYTES = 5,
    /* How far before a `syscall` its operands are looked for. The known builds need 20 bytes. */
    SETUP_BYTES = 48
};

static bool is_preceded_by(const unsigned char *site, const unsigned char *code,
                           const unsigned char constant[4])
{
    size_t bytes = site - code < SETUP_BYTES ? (size_t)(site - code) : SETUP_BYTES;
    return memmem(site - bytes, bytes, constant, 4) != NULL;
}

/*
 * The bytes of `syscall` also occur inside other instructions, so not every match needs to be
 * explained. A first try of an unknown form is detected in two ways: by the futex's number before
 * it, and by its retry, which leaves the two counts unequal.
 */
bool lull_syscall_sites_find(unsigned char *code, size_t bytes, struct lull_syscall_sites *found)
{
    unsigned char *end = code + bytes - sizeof first_try;
    unsigned retries = 0;
    *found = (struct lull_syscall_sites){0};
    for (unsigned char *site = code;
         site < end &&
         (site = memmem(site, (size_t)(end - site), first_try, SYSCALL_BYTES)) != NULL;
         site++) {
        bool is_first_try = memcmp(site, first_try, sizeof first_try) == 0;
        if (is_first_try && found->count < LULL_MAX_SYSCALL_SITES) {
            found->sites[found->count++] = site;
        } else if (!is_first_try && is_preceded_by(site, code, clear_private_flag)) {
            retries++;
        } else if (is_first_try || is_preceded_by(site, code, futex_number)) {
            return false;
        }
    }
    return retries == found->count;
}

/* A compiler that may use AVX encodes every floating-point instruction in the newer way. */
bool lull_syscall_sites_built_without_avx(const void *function, size_t bytes)
{
    static const unsigned char cvtsi2sd[] = {0xf2, 0x48, 0x0f, 0x2a};
    return memmem(function, bytes, cvtsi2sd, sizeof cvtsi2sd) != NULL;
}

/* The entries below read these. */
__attribute__((used)) lull_syscall_handler lull_syscall_site_handler;
__attribute__((used)) uint64_t lull_syscall_site_xsave_bytes;

/* The components of XSAVE that C code may change: SSE, AVX, and the three of AVX-512. */
#define VECTOR_STATE 0xe6
#define TEXT(macro) QUOTE(macro)
#define QUOTE(text) #text

/*
 * A stub jumps to an entry with the address to resume at in %rcx. Like the `syscall` that it
 * replaces, the entry may change only %rax, %rcx and %r11, and must leave the 128 bytes of the red
 * zone alone. It ends with the `cmp` that the jump overwrote. The call frame information lets a
 * debugger unwind from the handler into libgomp.
 *
 * The two entries differ in the vector registers that they preserve. On some CPUs, XSAVE and XRSTOR
 * take as long as the system call, so they are used only for code that may need them.
 */
void lull_syscall_site_entry_sse(void);
void lull_syscall_site_entry_avx(void);
/* clang-format off */
__asm__(".macro lull_save_sse\n"
        "    sub $272, %rsp\n"
        "    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
        "    movaps %xmm\\n, 16*\\n(%rsp)\n"
        "    .endr\n"
        "    stmxcsr 256(%rsp)\n"
        ".endm\n"
        ".macro lull_restore_sse\n"
        "    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
        "    movaps 16*\\n(%rsp), %xmm\\n\n"
        "    .endr\n"
        "    ldmxcsr 256(%rsp)\n"
        ".endm\n"
        ".macro lull_save_avx\n"
        "    sub lull_syscall_site_xsave_bytes(%rip), %rsp\n"
        "    and $-64, %rsp\n"
        /* XRSTOR faults unless the parts of the header that XSAVE does not write are zero. */
        "    xor %edx, %edx\n"
        "    .irp offset, 512, 520, 528, 536, 544, 552, 560, 568\n"
        "    mov %rdx, \\offset(%rsp)\n"
        "    .endr\n"
        "    mov $" TEXT(VECTOR_STATE) ", %eax\n"
        "    xsave (%rsp)\n"
        ".endm\n"
        ".macro lull_restore_avx\n"
        "    xor %edx, %edx\n"
        "    mov $" TEXT(VECTOR_STATE) ", %eax\n"
        "    xrstor (%rsp)\n"
        ".endm\n"
        ".macro lull_site_entry name, save, restore\n"
        ".p2align 6\n"
        ".globl \\name\n"
        ".hidden \\name\n"
        ".type \\name, @function\n"
        "\\name:\n"
        "    .cfi_startproc\n"
        "    .cfi_def_cfa %rsp, 0\n"
        "    .cfi_register %rip, %rcx\n"
        "    endbr64\n"
        "    lea -144(%rsp), %rsp\n"
        "    .cfi_def_cfa_offset 144\n"
        "    mov %rcx, 8(%rsp)\n"
        "    .cfi_offset %rip, -136\n"
        "    mov %rbp, (%rsp)\n"
        "    .cfi_offset %rbp, -144\n"
        "    mov %rsp, %rbp\n"
        "    .cfi_def_cfa_register %rbp\n"
        /* The six arguments form an array at -48(%rbp). */
        "    push %r9; push %r8; push %r10; push %rdx; push %rsi; push %rdi\n"
        "    mov %rax, %rdi\n"
        "    mov %rsp, %rsi\n"
        "    and $-16, %rsp\n"
        "    \\save\n"
        "    mov %rcx, %rdx\n"
        "    call *lull_syscall_site_handler(%rip)\n"
        "    mov %rax, %r11\n"
        "    \\restore\n"
        "    mov %r11, %rax\n"
        "    lea -48(%rbp), %rsp\n"
        "    pop %rdi; pop %rsi; pop %rdx; pop %r10; pop %r8; pop %r9\n"
        "    pop %rbp\n"
        "    .cfi_def_cfa %rsp, 136\n"
        "    .cfi_restore %rbp\n"
        "    pop %rcx\n"
        "    .cfi_def_cfa_offset 128\n"
        "    .cfi_register %rip, %rcx\n"
        "    lea 128(%rsp), %rsp\n"
        "    .cfi_def_cfa_offset 0\n"
        "    cmp $-38, %rax\n"
        "    notrack jmp *%rcx\n"
        "    .cfi_endproc\n"
        ".size \\name, . - \\name\n"
        ".endm\n"
        ".pushsection .text\n"
        "lull_site_entry lull_syscall_site_entry_sse, lull_save_sse, lull_restore_sse\n"
        "lull_site_entry lull_syscall_site_entry_avx, lull_save_avx, lull_restore_avx\n"
        ".popsection\n");
/* clang-format on */

enum {
    XSAVE_LEAF = 0xd,
    /* The area of the SSE registers, and the header. */
    MIN_XSAVE_BYTES = 512 + 64
};

static uint64_t measure_xsave_area(void)
{
    uint64_t bytes = MIN_XSAVE_BYTES;
    for (unsigned component = 2; VECTOR_STATE >> component != 0; component++) {
        unsigned size = 0;
        unsigned offset = 0;
        unsigned unused = 0;
        if ((VECTOR_STATE >> component & 1) != 0) {
            __cpuid_count(XSAVE_LEAF, component, size, offset, unused, unused);
        }
        bytes = offset + size > bytes ? offset + size : bytes;
    }
    return bytes;
}

/* A jump reaches only 2 GiB, so each library gets a page of stubs near its code. */
struct stub_page {
    struct __attribute__((packed)) stub {
        unsigned char load_rcx[3]; /* lea resume(%rip), %rcx */
        int32_t resume;
        unsigned char jump[2]; /* jmp *entry(%rip) */
        int32_t entry;
        unsigned char padding[3];
    } stubs[LULL_MAX_SYSCALL_SITES];
    void (*entry)(void);
};

/* The operand of an instruction that ends at `next`. */
static int32_t displacement(const void *next, const void *target)
{
    return (int32_t)((uintptr_t)target - (uintptr_t)next);
}

/* The kernel takes the hint if that address is free, and otherwise chooses any other. */
static struct stub_page *map_page_near(const unsigned char *code)
{
    const uintptr_t reach = UINT64_C(1) << 30;
    for (uintptr_t distance = getauxval(AT_PAGESZ); distance < reach; distance *= 2) {
        /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        void *page = mmap((void *)((uintptr_t)code - distance), sizeof(struct stub_page),
                          PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (page == MAP_FAILED) {
            return NULL;
        }
        if ((uintptr_t)page - (uintptr_t)code + reach < 2 * reach) {
            return page;
        }
        munmap(page, sizeof(struct stub_page));
    }
    errno = ENOMEM;
    return NULL;
}

static void write_stubs(struct stub_page *page, const struct lull_syscall_sites *found)
{
    page->entry = found->is_without_avx ? lull_syscall_site_entry_sse : lull_syscall_site_entry_avx;
    for (unsigned index = 0; index < found->count; index++) {
        struct stub *stub = &page->stubs[index];
        *stub = (struct stub){
            .load_rcx = {0x48, 0x8d, 0x0d},
            .resume = displacement(stub->jump, found->sites[index] + sizeof first_try),
            .jump = {0xff, 0x25},
            .entry = displacement(stub->padding, (const void *)&page->entry),
        };
    }
}

static void write_jumps(const struct stub_page *page, const struct lull_syscall_sites *found)
{
    for (unsigned index = 0; index < found->count; index++) {
        unsigned char *site = found->sites[index];
        int32_t operand = displacement(site + JUMP_BYTES, &page->stubs[index]);
        site[0] = 0xe9; /* jmp */
        memcpy(site + 1, &operand, sizeof operand);
        site[JUMP_BYTES] = 0x90; /* nop, which keeps a disassembler in step */
    }
}

int lull_syscall_sites_redirect(unsigned char *code, size_t bytes, struct lull_syscall_sites *found,
                                lull_syscall_handler handler)
{
    if (lull_syscall_site_handler == NULL) {
        lull_syscall_site_handler = handler;
    }
    /* On a CPU without AVX, the code cannot be using it, and XSAVE may not exist. */
    __builtin_cpu_init();
    found->is_without_avx |= !__builtin_cpu_supports("avx");
    if (!found->is_without_avx && lull_syscall_site_xsave_bytes == 0) {
        lull_syscall_site_xsave_bytes = measure_xsave_area();
    }
    struct stub_page *page = map_page_near(code);
    if (page == NULL) {
        return errno;
    }
    write_stubs(page, found);
    /*
     * The code stays executable throughout. A security policy might allow it to become writable and
     * then forbid it to become executable again, which could not be undone.
     */
    if (mprotect(page, sizeof *page, PROT_READ | PROT_EXEC) != 0 ||
        mprotect(code, bytes, PROT_READ | PROT_WRITE | PROT_EXEC) != 0) {
        int error = errno;
        munmap(page, sizeof *page);
        return error;
    }
    write_jumps(page, found);
    mprotect(code, bytes, PROT_READ | PROT_EXEC);
    found->stubs = page;
    return 0;
}

#else

/* Elsewhere lull redirects only calls of libc's syscall(), so the code must have no inline one. */
bool lull_syscall_sites_find(unsigned char *code, size_t bytes, struct lull_syscall_sites *found)
{
    found->count = 0;
#if defined(__aarch64__)
    static const unsigned char svc[] = {0x01, 0x00, 0x00, 0xd4};
    for (size_t offset = 0; offset + sizeof svc <= bytes; offset += sizeof svc) {
        if (memcmp(code + offset, svc, sizeof svc) == 0) {
            return false;
        }
    }
    return true;
#else
    (void)code;
    (void)bytes;
    return false;
#endif
}

bool lull_syscall_sites_built_without_avx(const void *function, size_t bytes)
{
    (void)function;
    (void)bytes;
    return true;
}

int lull_syscall_sites_redirect(unsigned char *code, size_t bytes, struct lull_syscall_sites *found,
                                lull_syscall_handler handler)
{
    (void)code;
    (void)bytes;
    (void)found;
    (void)handler;
    return ENOSYS;
}

#endif
