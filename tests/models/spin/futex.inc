/*
 * A futex, for models that are built on the word wait's sleep and wake. word.pml shows that those
 * behave as a plain futex does. A queue is the set of the processes that are asleep on one word.
 */
#define ME (1 << _pid)

/* The kernel may choose any sleeper. */
inline wake_one(queue)
{
    atomic {
        if
        :: queue & 1 -> queue = queue & ~1
        :: queue & 2 -> queue = queue & ~2
        :: queue & 4 -> queue = queue & ~4
        :: queue & 8 -> queue = queue & ~8
        :: else -> assert(queue == 0)
        fi
    }
}

/*
 * Sets `was_woken`. Whether the sleep may time out is decided when it starts. If that could happen
 * at any time, a lost wake-up would not show as a deadlock.
 */
inline sleep_on(queue, is_unchanged, may_time_out)
{
    if
    :: atomic { !(is_unchanged); was_woken = false }
    :: atomic { is_unchanged; queue = queue | ME };
       atomic { (queue & ME) == 0 || may_time_out; was_woken = (queue & ME) == 0; queue = queue & ~ME }
    fi
}
