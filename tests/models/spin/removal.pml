/*
 * Removing a source while passes run. This models reclaim.c, context.h, context.c and source.c in
 * src/engine.
 *
 * THREADS threads make PASSES passes each, over the target source and then over another. With
 * INSIDE, the target is removed by any of its own callbacks, or else by one of the other source's.
 * Without INSIDE, a further thread removes it. Code that runs under the engine's mutex and reads no
 * hazard pointer is a single step, unless a pass can see it half done.
 *
 * The model checks that no callback runs during or after `release`, and that `release` runs once
 * and before the last pass ends. It also checks that the source's memory is freed once, and is not
 * touched afterwards.
 *
 *     passes: THREADS=2 PASSES=2
 *     passes: THREADS=2 PASSES=2 INSIDE
 *     thorough: THREADS=3 PASSES=2
 *     thorough: THREADS=3 PASSES=2 INSIDE
 *     mutant: THREADS=2 PASSES=1 CHECK_BEFORE_HAZARD -> releases
 *     mutant: THREADS=2 PASSES=1 INSIDE NO_RECLAIM_ON_LEAVE -> releases
 */
#define NONE 0
#define TARGET 1
#define OTHER 2

#ifdef INSIDE
#define PROCESSES THREADS
#else
#define PROCESSES (THREADS + 1)
#endif

bool mutex;
byte generation = 1;
bool disabled;
bool listed = true;
bool retired;
byte references = 1;
byte hazard[THREADS];
bool lists[THREADS]; /* the thread's copy of the list has the target */

byte removing_source; /* the source whose callbacks remove the target */

/* Only the assertions use these. */
byte releases;
byte finished;

#define lock atomic { !mutex; mutex = true }

inline release()
{
    atomic { assert(references > 0 && releases == 0); releases++ };
    atomic { !mutex; references-- }
}

/* Leaves `context` equal to THREADS if no hazard pointer refers to the target. */
inline is_unused()
{
    context = 0;
    do
    :: atomic { context < THREADS && hazard[context] != TARGET; context++ }
    :: context == THREADS || hazard[context] == TARGET -> break
    od
}

inline reclaim_retired()
{
    lock;
    if
    :: retired -> is_unused()
    :: else
    fi;
    if
    :: atomic { context == THREADS; context = 0; retired = false; mutex = false }; release()
    :: atomic { context != THREADS; context = 0; mutex = false }
    fi
}

inline remove(in_callback)
{
    if /* unlink_source() */
    :: atomic { !mutex && disabled; assert(references > 0) }
    :: atomic { !mutex && !disabled; mutex = true; disabled = true };
       atomic { listed = false; generation++; mutex = false };
       if
       :: in_callback ->
          atomic { !mutex; retired = true };
          reclaim_retired()
       :: else ->
          do
          :: is_unused();
             if
             :: context == THREADS -> break
             /* The real code polls. Blocking here makes an endless poll show as a deadlock. */
             :: else -> hazard[context] != TARGET
             fi
          od;
          release()
       fi
    fi
}

inline finish()
{
    atomic {
        finished++;
        if
        :: finished == PROCESSES ->
           assert(releases == disabled);
           /* lull_contexts_free() drops the other references. */
           for (context : 0 .. THREADS - 1) {
               references = references - lists[context]
           };
           assert(references == 1 - disabled)
        :: else
        fi
    }
}

active [THREADS] proctype poller()
{
    byte pass, context, own_generation;
    bool allowed;
    for (pass : 1 .. PASSES) {
        if
        :: generation != own_generation ->
           atomic { /* lull_context_refresh() */
               !mutex;
               references = references - lists[_pid] + listed;
               lists[_pid] = listed;
               own_generation = generation
           }
        :: else
        fi;
        if
        :: lists[_pid] -> /* lull_context_protect() */
#ifdef CHECK_BEFORE_HAZARD
           atomic { assert(references > 0); allowed = !disabled };
           hazard[_pid] = TARGET;
#else
           hazard[_pid] = TARGET;
           atomic { assert(references > 0); allowed = !disabled };
#endif
           if
           :: atomic { allowed; allowed = false };
#ifdef INSIDE
              if
              :: atomic { removing_source != OTHER; removing_source = TARGET }; remove(true)
              :: skip
              fi;
#endif
              assert(releases == 0) /* as the callback ends */
           :: !allowed
           fi
        :: else
        fi;
        if
        :: hazard[_pid] = OTHER;
#ifdef INSIDE
           if
           :: atomic { removing_source == NONE; removing_source = OTHER }; remove(true)
           :: skip
           fi
#endif
        :: skip
        fi;
        hazard[_pid] = NONE; /* lull_context_leave() */
#ifndef NO_RECLAIM_ON_LEAVE
        if
        :: generation != own_generation -> reclaim_retired()
        :: else
        fi
#endif
    };
    finish()
}

#ifndef INSIDE
active proctype remover()
{
    byte context;
    remove(false);
    finish()
}
#endif
