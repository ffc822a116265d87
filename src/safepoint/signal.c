#include "safepoint/signal.h"

#include "safepoint/mutator.h"

#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

enum {
    MOST_LAYERS = 4
};

struct earlier {
    struct sigaction action;
    atomic_bool is_spent; /* it asked for SA_RESETHAND, and has run */
};

/*
 * A program may put a handler in front of lull's and pass signals on to it. A later world then puts
 * lull's in front again, so it stands in the chain twice, with another earlier handler each time.
 * The handler reads these with no lock: they are written only while no world uses the signal.
 */
static struct use {
    struct earlier layers[MOST_LAYERS];
    unsigned layer_count;
    atomic_bool is_kept;
    unsigned worlds;
} uses[NSIG];

/* Taken only to create and destroy worlds. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Raised by what a thread itself does, so they cannot be blocked or put off. */
static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS, SIGABRT};

/* The first two cannot be caught, and sending any of the rest discards others that are pending. */
static const int controls[] = {SIGKILL, SIGSTOP, SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU};

#define IS_AMONG(number, list) is_among(number, list, sizeof(list) / sizeof *(list))

static bool is_among(int number, const int *list, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (list[i] == number) {
            return true;
        }
    }
    return false;
}

bool lull_signal_send(const lull_world *world, pid_t thread)
{
    siginfo_t info = {.si_signo = world->options.signal, .si_code = SI_QUEUE};
    info.si_pid = world->process;
    info.si_value.sival_ptr = uses;
    int saved_errno = errno;
    bool sent = syscall(SYS_rt_tgsigqueueinfo, world->process, thread, info.si_signo, &info) == 0;
    errno = saved_errno;
    return sent;
}

void lull_signal_take(void)
{
    /* Pending signals are delivered on the way back from any system call. */
    syscall(SYS_gettid);
}

static void act_by_default(int number)
{
    if (number != SIGCHLD && number != SIGURG && number != SIGWINCH) {
        /* The rest end the process, which this does once the handler has returned. */
        sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        syscall(SYS_tgkill, getpid(), gettid(), number);
    }
}

static LULL_OUT_OF_LINE void pass_on(int number, siginfo_t *info, ucontext_t *context)
{
    /* The kernel clears uc_link and never reads it, so it can say how far the signal has come. */
    struct use *use = &uses[number];
    unsigned above = 0;
    while (above < use->layer_count && (void *)context->uc_link != &use->layers[above]) {
        above++;
    }
    if (above == 0) {
        return;
    }
    struct earlier *layer = &use->layers[above - 1];
    context->uc_link = (void *)layer;
    const struct sigaction *earlier = &layer->action;
    unsigned flags = (unsigned)earlier->sa_flags;
    if (earlier->sa_handler == SIG_IGN) {
        return;
    }
    if (earlier->sa_handler == SIG_DFL ||
        ((flags & SA_RESETHAND) != 0 && atomic_exchange(&layer->is_spent, true))) {
        act_by_default(number);
        return;
    }
    /* The mask that the kernel would have given it. Returning from the handler undoes this. */
    sigset_t mask = earlier->sa_mask;
    for (int other = 1; other < NSIG; other++) {
        if (sigismember(&context->uc_sigmask, other) == 1 ||
            (other == number && (flags & SA_NODEFER) == 0)) {
            sigaddset(&mask, other);
        }
    }
    sigset_t ours;
    pthread_sigmask(SIG_SETMASK, &mask, &ours);
    if ((flags & SA_SIGINFO) != 0) {
        earlier->sa_sigaction(number, info, context);
    } else {
        earlier->sa_handler(number);
    }
    pthread_sigmask(SIG_SETMASK, &ours, NULL);
}

static void handle(int number, siginfo_t *info, void *context)
{
    int saved_errno = errno;
    /* A thread that was interrupted in read() or the like could be cancelled at any instruction. */
    int cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    bool is_ours = info->si_code == SI_QUEUE && info->si_value.sival_ptr == uses;
    /* Past RLIMIT_SIGPENDING, a standard signal still arrives but has lost its sender. */
    bool is_nameless = number < SIGRTMIN && info->si_code == SI_USER && info->si_pid == 0;
    for (lull_mutator *own = LULL_GET(&lull_own.mutators); own != NULL;
         own = LULL_GET(&own->sibling)) {
        if (own->world->options.signal != number) {
            continue;
        }
        is_ours |= is_nameless && LULL_GET(&own->is_signal_pending);
        if (is_ours) {
            lull_mutator_interrupt(own, NULL, context);
        } else if (number < SIGRTMIN) {
            /* Standard signals merge, so this one may have swallowed lull's. */
            LULL_SET(&own->is_signal_pending, false);
        }
    }
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
    if (!is_ours) {
        pass_on(number, info, context);
    }
}

static bool is_installed(const struct sigaction *action)
{
    return (action->sa_flags & SA_SIGINFO) != 0 && action->sa_sigaction == handle;
}

static void add_layer(struct use *use, const struct sigaction *action)
{
    /* A handler that is there already has been put back, over whatever came after it. */
    unsigned place = 0;
    while (place < use->layer_count && place < MOST_LAYERS - 1 &&
           use->layers[place].action.sa_handler != action->sa_handler) {
        place++;
    }
    use->layers[place].action = *action;
    LULL_SET(&use->layers[place].is_spent, false);
    use->layer_count = place + 1;
}

static int install(int number)
{
    struct use *use = &uses[number];
    struct sigaction current;
    if (sigaction(number, NULL, &current) != 0) {
        return lull_set_error(-EINVAL, "signal %d is reserved by the C library", number);
    }
    /* While a world uses it, whoever has put a handler in front must be passing signals on. */
    if (use->worlds == 0 && !is_installed(&current)) {
        add_layer(use, &current);
        struct sigaction action = {.sa_sigaction = handle, .sa_flags = SA_SIGINFO | SA_RESTART};
        action.sa_flags |= LULL_CONTEXT_HAS_STACK_POINTER ? SA_ONSTACK : 0;
        /* No other handler may run on a thread that counts as stopped. */
        sigfillset(&action.sa_mask);
        for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
            sigdelset(&action.sa_mask, faults[i]);
        }
        if (sigaction(number, &action, NULL) != 0) {
            return lull_fail_errno("install the world's signal handler");
        }
    }
    use->worlds++;
    return 0;
}

int lull_signal_install(int number)
{
    if (number < 1 || number >= NSIG || IS_AMONG(number, faults) || IS_AMONG(number, controls)) {
        return lull_set_error(-EINVAL,
                              "signal %d cannot interrupt threads; name one such as SIGURG or "
                              "SIGRTMIN, not a fault or job control",
                              number);
    }
    pthread_mutex_lock(&lock);
    int result = install(number);
    pthread_mutex_unlock(&lock);
    return result;
}

void lull_signal_uninstall(int number)
{
    struct use *use = &uses[number];
    struct sigaction current;
    pthread_mutex_lock(&lock);
    if (--use->worlds == 0 && !LULL_GET(&use->is_kept) && sigaction(number, NULL, &current) == 0 &&
        is_installed(&current)) {
        const struct sigaction by_default = {.sa_handler = SIG_DFL};
        const struct earlier *top = &use->layers[use->layer_count - 1];
        sigaction(number, LULL_GET(&top->is_spent) ? &by_default : &top->action, NULL);
        /* The lowest stays, for a signal that is in the handler on another thread just now. */
        use->layer_count -= use->layer_count > 1;
    }
    pthread_mutex_unlock(&lock);
}

void lull_signal_keep(int number)
{
    LULL_SET(&uses[number].is_kept, true);
}

void lull_signal_after_fork(void)
{
    pthread_mutex_init(&lock, NULL);
}
