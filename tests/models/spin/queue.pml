/*
 * A rank's queue: src/job/transport/shm/ring.h and shm.c, with the doorbells of src/node/doorbell.c.
 *
 * SENDERS ranks each send MESSAGES messages through two slots, and sleep when there is no room.
 * With BYTES, a message may also take up to half of a ring of four lines, which the receiver may
 * rewind. RECEIVERS threads take runs of packets under the source's lock and free them outside it.
 * The first keeps the engine's watch, and the others poll and leave when they like, or with ONE_RUN
 * after one run. engine.pml has the rest of the engine.
 *
 * Each message arrives once and in its sender's order, no slot or line is written while it is in
 * use, `freed` never goes back and ends at the tail, and nobody sleeps for ever.
 *
 *     passes: SENDERS=2 MESSAGES=2 RECEIVERS=1
 *     passes: SENDERS=1 MESSAGES=3 RECEIVERS=1 BYTES
 *     passes: SENDERS=1 MESSAGES=4 RECEIVERS=2
 *     thorough: SENDERS=1 MESSAGES=4 RECEIVERS=3 ONE_RUN
 *     thorough: SENDERS=1 MESSAGES=3 RECEIVERS=2 BYTES
 *     thorough: SENDERS=2 MESSAGES=2 RECEIVERS=2 ONE_RUN
 *     mutant: SENDERS=1 MESSAGES=2 RECEIVERS=1 ARM_BLINDLY -> deadlock
 *     mutant: SENDERS=1 MESSAGES=4 RECEIVERS=1 ANY_BEFORE_BIT -> deadlock
 *     mutant: SENDERS=1 MESSAGES=4 RECEIVERS=3 ONE_RUN NO_LAP_CHECK -> freed
 */
#define SLOTS 2
#define LINES 4
#define ALL ((1 << SENDERS * MESSAGES) - 1)

/* The counts do not wrap here; relacy/ring.c has them do that. */
#define MARK 1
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
byte bells; /* each sender's, and then the receiver's: rung since it last woke */
#define RECEIVER (1 << SENDERS)

bool locked;
short head;
short finished[SLOTS];

/* For the assertions alone. */
byte in_use; /* the slots, and above them the lines */
byte taken[SENDERS];
byte handled; /* a bit a packet */
byte ended;

#define footprint(count, span, end)                                                                \
    (1 << (count) % SLOTS | ((1 << (span)) - 1) << (SLOTS + ((end) - (span)) % LINES))

/* Leaves `end` at 0 if the ring is full. */
inline reserve()
{
    do
    :: seen = freed_cached;
       /* A try that ends in `continue` or a failed swap changes nothing, and is left out. */
       if
       :: atomic {
              fits(after(tail, span), seen);
              start = tail;
              end = after(tail, span);
              tail = end;
              seen = 0;
              break
          }
       :: !fits(after(tail, span), seen) ->
          if /* lull_ring_refresh_freed() */
          :: atomic { freed == seen; seen = 0; break }
          :: atomic { freed != seen; start = freed };
             atomic { freed_cached = (freed_cached == seen -> start : freed_cached); seen = 0; start = 0 }
          fi
       fi
    od
}

inline ask_for_ring()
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
    short seen, start, end;
    do
    :: number < MESSAGES ->
#ifdef BYTES
       select (span : 0 .. 2);
#endif
       /* lull_ring_try_reserve_slot() is one round of this, where the tail has no mark. */
       reserve();
       do
       :: end != 0 -> break
       :: else -> /* wait_for_room() in job/messaging/send.c */
          ask_for_ring();
          reserve();
          if
          :: end != 0
          :: atomic { end == 0 && (bells & 1 << _pid) != 0; bells = bells & ~(1 << _pid) };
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
           bells = bells | ((start & MARK) != 0 -> RECEIVER : 0);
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

/* `end` becomes the function's `freed`, and `start` its `next`. */
inline ring_free()
{
    if
    :: freed == start -> set_freed(end)
    :: else ->
       finished[slots_in(start) % SLOTS] = end | MARK;
       end = freed
    fi;
    do
    :: start = ENTRY;
       if
       :: atomic {
              start != 0 && is_of_this_lap(start) && ENTRY == start;
              ENTRY = 0;
              end = start & ~MARK
          };
          set_freed(end)
       :: start == 0 || !is_of_this_lap(start) || ENTRY != start -> break
       fi
    od;
    atomic { start = 0; end = 0 }
}

inline ring_if_asked()
{
    if
    :: any ->
       any = false;
       atomic { asked = bits; bits = 0 };
       atomic { bells = bells | asked; asked = 0 }
    :: else
    fi
}

#define SLOT slots[slots_in(end) % SLOTS]
#define has_input(at) (slots[slots_in(at) % SLOTS].sequence == slots_in(at) + 1)

/* Under the lock, which it gives back. A run may be cut short at any packet. */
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
    ring_if_asked()
}

#define TAKE atomic { !locked && has_input(head); locked = true; start = head; end = head }

inline end_thread()
{
    atomic {
        ended++;
        assert(ended < RECEIVERS || (freed == head && (tail & ~MARK) == head))
    }
}

active proctype watcher()
{
    byte held, asked;
    short start, end;
    do
    :: handled == ALL -> break
    :: TAKE; receive()
    /* lull_ring_arm(), under the lock. It refuses otherwise, and the engine polls on. */
#ifdef ARM_BLINDLY
    :: atomic { handled < ALL && !locked && !has_input(head); tail = tail | MARK };
#else
    :: atomic { handled < ALL && !locked && (tail & ~MARK) == head; tail = tail | MARK };
#endif
       if
       :: has_input(head)
       :: !has_input(head) -> atomic { (bells & RECEIVER) != 0; bells = bells & ~RECEIVER }
       fi
    od;
    end_thread()
}

#if RECEIVERS > 1
active [RECEIVERS - 1] proctype poller()
{
    byte held, asked;
    short start, end;
    do
    :: TAKE;
       receive();
       bells = bells | RECEIVER; /* lull_watch_announce() */
#ifdef ONE_RUN
       break
#endif
#ifndef ONE_RUN
    :: break
#else
    :: handled == ALL -> break
#endif
    od;
    end_thread()
}
#endif
