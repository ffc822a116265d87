/*
 * Closing a lane before a sleep: src/job/transport/shm/lane.h, lane_writer.c and lane_reader.c.
 *
 * A writer sends its messages on the lane for as long as it believes the lane to be open, and the
 * rest through the ring. The reader may try to sleep at any time, and only the ring wakes it. A
 * lost message shows as a deadlock.
 *
 *     passes: MESSAGES=3
 *     mutant: MESSAGES=3 NEVER_ABANDONS -> deadlock
 *     mutant: MESSAGES=3 FREES_WITHOUT_CHECKING -> deadlock
 *     mutant: MESSAGES=3 NEVER_RESENDS -> deadlock
 *     mutant: MESSAGES=3 ALWAYS_RESENDS -> deliveries
 */
mtype = { FREE, OPEN, CLOSING, ABANDONED };
mtype state = OPEN;
byte published; /* on the lane */
byte taken;     /* from the lane */
byte in_ring;
byte deliveries; /* the messages that have been taken from the lane, or put into the ring */

active proctype writer()
{
    byte sent;
    bool has_lane = true;
    bool is_delivered;
    do
    :: sent == MESSAGES -> break
    :: atomic { has_lane && state == OPEN -> state = ABANDONED; has_lane = false }
    :: sent < MESSAGES ->
        sent++;
        is_delivered = false;
        if
        :: has_lane ->
            published++;
            if
            :: state == OPEN -> is_delivered = true
            :: else ->
                has_lane = false;
                atomic {
                    is_delivered = state == CLOSING;
#ifndef NEVER_ABANDONS
                    state = (is_delivered -> ABANDONED : state)
#endif
                }
#if defined(NEVER_RESENDS)
                is_delivered = true
#elif !defined(ALWAYS_RESENDS)
                is_delivered = is_delivered || taken == published
#endif
            fi
        :: else
        fi;
        if
        :: !is_delivered -> atomic { in_ring++; deliveries++; assert(deliveries <= MESSAGES) }
        :: else
        fi
    od
}

active proctype reader()
{
    byte handled;
    bool is_closing;
    mtype seen;
    do
    :: handled == MESSAGES && state == FREE -> break
    :: atomic { in_ring > 0 -> in_ring--; handled++ }
    :: atomic { state != FREE && taken < published -> taken++; handled++; deliveries++ }
    :: state != FREE ->
        if
        :: !is_closing -> atomic { state = (state == OPEN -> CLOSING : state) } is_closing = true
        :: else
        fi;
        seen = state;
        if
#ifndef FREES_WITHOUT_CHECKING
        :: taken < published
        :: else ->
#else
        :: true ->
#endif
            atomic { state = (state == seen -> FREE : state) }
        fi
    od
}
