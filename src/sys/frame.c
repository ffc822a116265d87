/* Converts a call frame or a signal context to struct lull_registers, for each architecture. */
#include "sys/frame.h"

#include <signal.h>
#include <string.h>
#include <ucontext.h>

/* NOLINTBEGIN(performance-no-int-to-ptr): a register holds an address as an integer */

static void init_registers(struct lull_registers *registers, const void *address,
                           const void *stack_pointer)
{
    *registers = (struct lull_registers){.address = address,
                                         .stack_pointer = stack_pointer,
                                         .general = registers->storage,
                                         .general_count = LULL_REGISTER_COUNT};
}

#if defined(LULL_CPU_X86)

enum {
    DWARF_RSP = 7,
    RED_ZONE_BYTES = 128,
    /* Where the kernel stores the size of an XSAVE image that is larger than FXSAVE's. */
    SOFTWARE_BYTES_OFFSET = 464
};

void lull_registers_from_frame(struct lull_registers *registers,
                               const struct lull_call_frame *frame)
{
    static const unsigned char dwarf_numbers[LULL_FRAME_WORDS] = {3, 6, 12, 13, 14, 15};
    init_registers(registers, frame->address, frame->stack_pointer);
    for (size_t i = 0; i < LULL_FRAME_WORDS; i++) {
        registers->storage[dwarf_numbers[i]] = frame->saved[i];
    }
    registers->storage[DWARF_RSP] = (uintptr_t)frame->stack_pointer;
}

/* ThreadSanitizer runs handlers late, with a copy of the context that points into a dead frame. */
__attribute__((no_sanitize("thread"))) static size_t xsave_bytes(const char *image)
{
    const struct _fpx_sw_bytes *software_bytes = (const void *)(image + SOFTWARE_BYTES_OFFSET);
    return software_bytes->magic1 == FP_XSTATE_MAGIC1 ? software_bytes->xstate_size
                                                      : sizeof(struct _libc_fpstate);
}

void lull_registers_from_context(struct lull_registers *registers, const void *context)
{
    static const unsigned char greg_indexes[LULL_REGISTER_COUNT] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP,
        REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
    const mcontext_t *machine = &((const ucontext_t *)context)->uc_mcontext;
    init_registers(registers, (const void *)machine->gregs[REG_RIP],
                   (const void *)machine->gregs[REG_RSP]);
    registers->red_zone = RED_ZONE_BYTES;
    for (size_t i = 0; i < LULL_REGISTER_COUNT; i++) {
        registers->storage[i] = (uintptr_t)machine->gregs[greg_indexes[i]];
    }
    if (machine->fpregs != NULL) {
        registers->vector_words = (const void *)machine->fpregs;
        registers->vector_word_count =
            xsave_bytes((const char *)machine->fpregs) / sizeof(uintptr_t);
    }
}

#elif defined(LULL_CPU_ARM)

enum {
    FIRST_PRESERVED = 19,
    GENERAL_PRESERVED = 12,
    DWARF_SP = 31
};

void lull_registers_from_frame(struct lull_registers *registers,
                               const struct lull_call_frame *frame)
{
    init_registers(registers, frame->address, frame->stack_pointer);
    memcpy(&registers->storage[FIRST_PRESERVED], frame->saved,
           GENERAL_PRESERVED * sizeof(uintptr_t));
    registers->storage[DWARF_SP] = (uintptr_t)frame->stack_pointer;
    registers->vector_words = &frame->saved[GENERAL_PRESERVED];
    registers->vector_word_count = LULL_FRAME_WORDS - GENERAL_PRESERVED;
}

/*
 * Returns the size of the context's records. The list ends with an empty record, and any records
 * that did not fit in the context directly follow that one.
 */
static size_t record_bytes(const unsigned char *records)
{
    const struct _aarch64_ctx *record = (const void *)records;
    while (record->magic != 0) {
        if (record->magic == EXTRA_MAGIC) {
            const struct extra_context *extra = (const void *)record;
            return extra->datap + extra->size - (uintptr_t)records;
        }
        record = (const void *)((const unsigned char *)record + record->size);
    }
    return (uintptr_t)record - (uintptr_t)records;
}

void lull_registers_from_context(struct lull_registers *registers, const void *context)
{
    const mcontext_t *machine = &((const ucontext_t *)context)->uc_mcontext;
    init_registers(registers, (const void *)machine->pc, (const void *)machine->sp);
    memcpy(registers->storage, machine->regs, sizeof machine->regs);
    registers->storage[DWARF_SP] = machine->sp;
    registers->vector_words = (const void *)machine->__reserved;
    registers->vector_word_count = record_bytes(machine->__reserved) / sizeof(uintptr_t);
}

#else

__attribute__((no_sanitize("address", "thread"))) struct lull_call_frame *
lull_frame_copy(const void *top, const void *address, struct lull_call_frame *frame)
{
    /* Compilers spill registers at the top of a stack frame, and alloca takes from the bottom. */
    const volatile uintptr_t *word = top;
    for (size_t i = 0; i < LULL_FRAME_WORDS; i++) {
        frame->saved[i] = (uintptr_t)word > (uintptr_t)(frame + 1) ? *--word : 0;
    }
    frame->address = address;
    frame->stack_pointer = top;
    return frame;
}

void lull_registers_from_frame(struct lull_registers *registers,
                               const struct lull_call_frame *frame)
{
    init_registers(registers, frame->address, frame->stack_pointer);
    registers->general = frame->saved;
    registers->general_count = LULL_FRAME_WORDS;
}

void lull_registers_from_context(struct lull_registers *registers, const void *context)
{
    /* The kernel stores the context and any other registers just below the interrupted stack. */
    const ucontext_t *whole = context;
    init_registers(registers, NULL, whole);
    registers->general = (const void *)&whole->uc_mcontext;
    registers->general_count = sizeof whole->uc_mcontext / sizeof(uintptr_t);
}

#endif

/* NOLINTEND(performance-no-int-to-ptr) */

/* Only the assembly calls it. */
__attribute__((used)) static void run_with_frame(const struct lull_call_frame *frame,
                                                 lull_frame_fn run, void *arg)
{
    run(frame, arg);
}

LULL_CAPTURING_VOID(lull_call_with_frame, (lull_frame_fn run, void *arg), run_with_frame, run, arg)
