/*
 * A rank's queue: src/job/transport/shm/ring.h and shm.c, with src/node/doorbell.c.
 *
 * SENDERS ranks each send MESSAGES messages through two slots, and sleep when there is no room.
 * With BYTES, a message may also take up to half of a ring of four lines, which the receiver may
 * rewind. RECEIVERS threads take batches of packets under the source's lock and free them outside
 * it. The first is the engine's leader, and the others poll and may leave at any time, or with
 * ONE_BATCH after one batch. engine.pml models the rest of the engine.
 *
 * It checks that each message arrives once and in its sender's order, that no slot or line is
 * written while in use, that `freed` only grows and ends at the tail, and that no wake-up is lost.
 *
 *     passes: SENDERS=2 MESSAGES=2 RECEIVERS=1
 *     passes: SENDERS=1 MESSAGES=3 RECEIVERS=1 BYTES
 *     passes: SENDERS=1 MESSAGES=4 RECEIVERS=2
 *     thorough: SENDERS=1 MESSAGES=4 RECEIVERS=3 ONE_BATCH
 *     thorough: SENDERS=1 MESSAGES=3 RECEIVERS=2 BYTES
 *     thorough: SENDERS=2 MESSAGES=2 RECEIVERS=2 ONE_BATCH
 *     mutant: SENDERS=1 MESSAGES=2 RECEIVERS=1 ARM_BLINDLY -> deadlock
 *     mutant: SENDERS=1 MESSAGES=4 RECEIVERS=1 ANY_BEFORE_BIT -> deadlock
 *     mutant: SENDERS=1 MESSAGES=4 RECEIVERS=3 ONE_BATCH NO_LAP_CHECK -> freed
 */
#define SLOTS 2
#define LINES 4
#define ALL ((1 << SENDERS * MESSAGES) - 1)

/* The counts do not wrap here; relacy/ring.c checks that case. */
#define FLAG 1
#define position(slots, lines) ((slots) << 8 | (lines) << 1)
#define slots_in(at) ((at) >> 8)
#define lines_in(at) (((at) & 255) >> 1)
#define to_end(at) (LINES - lines_in(at) % LINES)
#define after(at, span)                                                                            \
    position(slots_in(at) + 1, lines_in(at) + (span > to_end(at) -> to_end(at) + span : span))
#define fits(end, by)                                                                              \
    (slots_in(end) - slots_in(by) <= SLOTS && lines_in(end) - lines_in(by) <= LINES)

typedef Slot {
    byte sequence;
    byte sender;
    byte number;
    byte span;
    byte end
}

short tail;
short freed_cached;
short freed;
Slot slots[SLOTS];
bool any; /* room_subscribers */
byte bits;
byte doorbells; /* a bit for each sender and then the receiver: a wake-up is pending */
#define RECEIVER (1 << SENDERS)

bool locked;
short head;
short finished[SLOTS];

/* Only the assertions use these. */
byte in_use; /* a bit for each slot, and above those a bit for each line */
byte taken[SENDERS];
byte handled; /* a bit for each packet */
byte ended;

#define footprint(count, span, end)                                                                \
    (1 << (count) % SLOTS | ((1 << (span)) - 1) << (SLOTS + ((end) - (span)) % LINES))

/* Leaves `end` at 0 if the ring is full. */
inline reserve()
{
    do
    :: cached = freed_cached;
       /* A try that ends in `continue` or a failed swap changes nothing, and is left out. */
       if
       :: atomic {
              fits(after(tail, span), cached);
              start = tail;
              end = after(tail, span);
              tail = end;
              cached = 0;
              break
          }
       :: !fits(after(tail, span), cached) ->
          if /* lull_ring_refresh_freed() */
          :: atomic { freed == cached; cached = 0; break }
          :: atomic { freed != cached; start = freed };
             atomic {
                 freed_cached = (freed_cached == cached -> start : freed_cached);
                 cached = 0;
                 start = 0
             }
          fi
       fi
    od
}

inline subscribe()
{
#ifdef ANY_BEFORE_BIT
    any = true;
    bits = bits | 1 << _pid
#else
    bits = bits | 1 << _pid;
    any = true
#endif
}

active [SENDERS] proctype rank()
{
    byte number, span;
    short cached, start, end;
    do
    :: number < MESSAGES ->
#ifdef BYTES
       select (span : 0 .. 2);
#endif
       /* lull_ring_try_reserve_slot() is one round of this, where the tail has no flag. */
       reserve();
       do
       :: end != 0 -> break
       :: else -> /* wait_for_room() in job/messaging/send.c */
          subscribe();
          reserve();
          if
          :: end != 0
          :: atomic { end == 0 && (doorbells & 1 << _pid) != 0; doorbells = doorbells & ~(1 << _pid) };
             reserve()
          fi
       od;
       atomic {
           assert((in_use & footprint(slots_in(start), span, lines_in(end))) == 0);
           in_use = in_use | footprint(slots_in(start), span, lines_in(end));
           slots[slots_in(start) % SLOTS].sender = _pid;
           slots[slots_in(start) % SLOTS].number = number;
           slots[slots_in(start) % SLOTS].span = span;
           slots[slots_in(start) % SLOTS].end = lines_in(end)
       };
       slots[slots_in(start) % SLOTS].sequence = slots_in(start) + 1;
       atomic {
           doorbells = doorbells | ((start & FLAG) != 0 -> RECEIVER : 0);
           number++;
           span = 0;
           start = 0;
           end = 0
       }
    :: else -> break
    od
}

inline set_freed(to)
{
    atomic {
        assert(slots_in(to) > slots_in(freed) && (~handled & ((1 << slots_in(to)) - 1)) == 0);
        freed = to
    }
}

#define ENTRY finished[slots_in(end) % SLOTS]
#ifdef NO_LAP_CHECK
#define is_of_this_lap(next) true
#else
#define is_of_this_lap(next) (slots_in(next) - slots_in(end) <= SLOTS)
#endif

/* lull_ring_free(). In the loop, `end` stands for its `freed`, and `start` for its `next`. */
inline ring_free()
{
    if
    :: freed == start -> set_freed(end)
    :: else ->
       finished[slots_in(start) % SLOTS] = end | FLAG;
       end = freed
    fi;
    do
    :: start = ENTRY;
       if
       :: atomic {
              start != 0 && is_of_this_lap(start) && ENTRY == start;
              ENTRY = 0;
              end = start & ~FLAG
          };
          set_freed(end)
       :: start == 0 || !is_of_this_lap(start) || ENTRY != start -> break
       fi
    od;
    atomic { start = 0; end = 0 }
}

inline notify_subscribers()
{
    if
    :: any ->
       any = false;
       atomic { subscribers = bits; bits = 0 };
       atomic { doorbells = doorbells | subscribers; subscribers = 0 }
    :: else
    fi
}

#define SLOT slots[slots_in(end) % SLOTS]
#define has_input(at) (slots[slots_in(at) % SLOTS].sequence == slots_in(at) + 1)

/* Entered with the lock held, which it releases. A batch may end after any packet. */
inline receive()
{
    do
    :: atomic {
           has_input(end);
           assert(SLOT.number == taken[SLOT.sender]);
           taken[SLOT.sender]++;
           held = held | footprint(slots_in(end), SLOT.span, SLOT.end);
           end = position(slots_in(end) + 1, (SLOT.span != 0 -> SLOT.end : lines_in(end)))
       }
    :: end != start -> break
    od;
#ifdef BYTES
    if
    :: atomic { /* lull_ring_rewind() */
           tail == end;
           end = position(slots_in(end), (lines_in(end) + LINES - 1) / LINES * LINES);
           tail = end
       }
    :: skip
    fi;
#endif
    atomic { head = end; locked = false };
    atomic { /* the handlers end */
        in_use = in_use & ~held;
        held = 0;
        handled = handled | ((1 << slots_in(end)) - (1 << slots_in(start)))
    };
    ring_free();
    notify_subscribers()
}

#define TAKE atomic { !locked && has_input(head); locked = true; start = head; end = head }

inline end_thread()
{
    atomic {
        ended++;
        assert(ended < RECEIVERS || (freed == head && (tail & ~FLAG) == head))
    }
}

active proctype leader()
{
    byte held, subscribers;
    short start, end;
    do
    :: handled == ALL -> break
    :: TAKE; receive()
    /* lull_ring_arm(), under the lock. If it fails, the engine goes on polling. */
#ifdef ARM_BLINDLY
    :: atomic { handled < ALL && !locked && !has_input(head); tail = tail | FLAG };
#else
    :: atomic { handled < ALL && !locked && (tail & ~FLAG) == head; tail = tail | FLAG };
#endif
       if
       :: has_input(head)
       :: !has_input(head) -> atomic { (doorbells & RECEIVER) != 0; doorbells = doorbells & ~RECEIVER }
       fi
    od;
    end_thread()
}

#if RECEIVERS > 1
active [RECEIVERS - 1] proctype poller()
{
    byte held, subscribers;
    short start, end;
    do
    :: TAKE;
       receive();
       doorbells = doorbells | RECEIVER; /* a pass that found work wakes the leader */
#ifdef ONE_BATCH
       break
#endif
#ifndef ONE_BATCH
    :: break
#else
    :: handled == ALL -> break
#endif
    od;
    end_thread()
}
#endif
