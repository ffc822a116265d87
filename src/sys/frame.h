/*
 * Captures a thread's registers, either at a function call or at the point where a signal
 * interrupted the thread. Everything here is async-signal-safe, and assumes that stacks grow down.
 */
#ifndef LULL_SYS_FRAME_H
#define LULL_SYS_FRAME_H

#include "sys/cpu.h"

#if defined(LULL_CPU_X86)
#define LULL_FRAME_WORDS 6 /* rbx, rbp, r12 to r15 */
#define LULL_REGISTER_COUNT 16
#define LULL_CONTEXT_HAS_STACK_POINTER 1
#elif defined(LULL_CPU_ARM)
#define LULL_FRAME_WORDS 20 /* x19 to x30, d8 to d15 */
#define LULL_REGISTER_COUNT 32
#define LULL_CONTEXT_HAS_STACK_POINTER 1
#else
#define LULL_FRAME_WORDS 96 /* a whole stack frame; POWER's, the largest, is 70 words or so */
#define LULL_REGISTER_COUNT 1
/*
 * The portable fallback cannot read the stack pointer from a signal context. It can find the
 * interrupted stack only if the handler runs on that stack.
 */
#define LULL_CONTEXT_HAS_STACK_POINTER 0
#endif

/* The state that survives a call: callee-saved registers, return address and stack pointer. */
struct lull_call_frame {
    uintptr_t saved[LULL_FRAME_WORDS];
    const void *address;
    const void *stack_pointer;
};

/*
 * The registers from a call frame or a signal context, in a common form. Its pointers may point
 * into that frame or context.
 */
struct lull_registers {
    const void *address;
    const void *stack_pointer;
    size_t red_zone; /* bytes below the stack pointer that may be in use */
    const uintptr_t *general;
    size_t general_count;
    const uintptr_t *vector_words;
    size_t vector_word_count;
    uintptr_t storage[LULL_REGISTER_COUNT];
};

void lull_registers_from_frame(struct lull_registers *registers,
                               const struct lull_call_frame *frame);

/* `context` is the third argument of a signal handler that has not returned. */
void lull_registers_from_context(struct lull_registers *registers, const void *context);

typedef void (*lull_frame_fn)(const struct lull_call_frame *frame, void *arg);

/*
 * Calls run(frame, arg), where `frame` holds the caller's registers. The attribute keeps the
 * assembly's symbol from being exported.
 */
__attribute__((visibility("hidden"))) void lull_call_with_frame(lull_frame_fn run, void *arg);

/*
 * LULL_CAPTURING(type, name, (parameters), inner, arguments...) defines the exported function
 * `name`. It saves its caller's registers in a lull_call_frame, and returns inner(&frame,
 * arguments...). There may be up to four arguments, each a pointer or an integer.
 * LULL_CAPTURING_VOID is the same for a function that returns nothing.
 *
 * This needs assembly, because a C compiler may reuse a register before the first statement runs.
 */
#if defined(LULL_CPU_X86)
_Static_assert(sizeof(struct lull_call_frame) == 64, "the assembly below lays it out");
#define LULL_CAPTURING_CODE(inner)                                                                 \
    "endbr64\n"                                                                                    \
    "sub $72, %rsp\n"                                                                              \
    ".cfi_adjust_cfa_offset 72\n"                                                                  \
    "mov %rbx, 0(%rsp)\n"                                                                          \
    "mov %rbp, 8(%rsp)\n"                                                                          \
    "mov %r12, 16(%rsp)\n"                                                                         \
    "mov %r13, 24(%rsp)\n"                                                                         \
    "mov %r14, 32(%rsp)\n"                                                                         \
    "mov %r15, 40(%rsp)\n"                                                                         \
    "mov 72(%rsp), %rax\n"                                                                         \
    "mov %rax, 48(%rsp)\n"                                                                         \
    "lea 80(%rsp), %rax\n"                                                                         \
    "mov %rax, 56(%rsp)\n"                                                                         \
    "mov %rcx, %r8\n"                                                                              \
    "mov %rdx, %rcx\n"                                                                             \
    "mov %rsi, %rdx\n"                                                                             \
    "mov %rdi, %rsi\n"                                                                             \
    "mov %rsp, %rdi\n"                                                                             \
    "call " #inner "\n"                                                                            \
    "add $72, %rsp\n"                                                                              \
    ".cfi_adjust_cfa_offset -72\n"                                                                 \
    "ret\n"
#elif defined(LULL_CPU_ARM)
_Static_assert(sizeof(struct lull_call_frame) == 176, "the assembly below lays it out");
#define LULL_CAPTURING_CODE(inner)                                                                 \
    "hint 34\n" /* bti c */                                                                        \
    "mov x9, sp\n"                                                                                 \
    "stp x19, x20, [sp, -176]!\n"                                                                  \
    ".cfi_adjust_cfa_offset 176\n"                                                                 \
    "stp x21, x22, [sp, 16]\n"                                                                     \
    "stp x23, x24, [sp, 32]\n"                                                                     \
    "stp x25, x26, [sp, 48]\n"                                                                     \
    "stp x27, x28, [sp, 64]\n"                                                                     \
    "stp x29, x30, [sp, 80]\n"                                                                     \
    ".cfi_offset x29, -96\n"                                                                       \
    ".cfi_offset x30, -88\n"                                                                       \
    "stp d8, d9, [sp, 96]\n"                                                                       \
    "stp d10, d11, [sp, 112]\n"                                                                    \
    "stp d12, d13, [sp, 128]\n"                                                                    \
    "stp d14, d15, [sp, 144]\n"                                                                    \
    "stp x30, x9, [sp, 160]\n"                                                                     \
    "add x29, sp, 80\n"                                                                            \
    "mov x4, x3\n"                                                                                 \
    "mov x3, x2\n"                                                                                 \
    "mov x2, x1\n"                                                                                 \
    "mov x1, x0\n"                                                                                 \
    "mov x0, sp\n"                                                                                 \
    "bl " #inner "\n"                                                                              \
    "ldp x29, x30, [sp, 80]\n"                                                                     \
    "add sp, sp, 176\n"                                                                            \
    ".cfi_restore x29\n"                                                                           \
    ".cfi_restore x30\n"                                                                           \
    ".cfi_adjust_cfa_offset -176\n"                                                                \
    "ret\n"
#endif

#if defined(LULL_CAPTURING_CODE)
#define LULL_CAPTURING_VOID(name, parameters, inner, ...)                                          \
    __asm__(".pushsection .text\n"                                                                 \
            ".globl " #name "\n"                                                                   \
            ".type " #name ", %function\n"                                                         \
            ".p2align 6\n" #name ":\n"                                                             \
            ".cfi_startproc\n" LULL_CAPTURING_CODE(inner) ".cfi_endproc\n"                         \
                                                          ".size " #name ", . - " #name "\n"       \
                                                          ".popsection\n");
#define LULL_CAPTURING(type, name, parameters, inner, ...)                                         \
    LULL_CAPTURING_VOID(name, parameters, inner, __VA_ARGS__)
#else
/* Copies the stack between the end of `frame` and `top` into `frame`, and returns `frame`. */
struct lull_call_frame *lull_frame_copy(const void *top, const void *address,
                                        struct lull_call_frame *frame);

/* __builtin_unwind_init() spills every callee-saved register into the stack frame being copied. */
#define LULL_CAPTURING_AS(type, name, parameters, call)                                            \
    __attribute__((noinline, no_sanitize("address"))) type name parameters                         \
    {                                                                                              \
        __builtin_unwind_init();                                                                   \
        struct lull_call_frame *frame = lull_frame_copy(                                           \
            __builtin_dwarf_cfa(), __builtin_return_address(0), __builtin_alloca(sizeof *frame));  \
        call;                                                                                      \
    }
#define LULL_CAPTURING_VOID(name, parameters, inner, ...)                                          \
    LULL_CAPTURING_AS(void, name, parameters, inner(frame, __VA_ARGS__))
#define LULL_CAPTURING(type, name, parameters, inner, ...)                                         \
    LULL_CAPTURING_AS(type, name, parameters, return inner(frame, __VA_ARGS__))
#endif

/*
 * Copies a frame one word at a time. The words have just been stored separately, so a wider load
 * would stall until those stores had left the store buffer.
 */
LULL_INLINE void lull_frame_assign(struct lull_call_frame *to,
                                   const volatile struct lull_call_frame *from)
{
#pragma GCC unroll 20
    for (size_t i = 0; i < LULL_FRAME_WORDS; i++) {
        to->saved[i] = from->saved[i];
    }
    to->address = from->address;
    to->stack_pointer = from->stack_pointer;
}

#endif
