/* Segments: the memory that a rank exposes to puts, gets and atomics. */
#ifndef LULL_JOB_RMA_SEGMENT_H
#define LULL_JOB_RMA_SEGMENT_H

#include "job/job.h"

/*
 * Maps the segments of all members of the node, whose peer info must be in the directory. Every
 * member calls it during the rendezvous.
 */
int lull_segments_map(lull_job *job);

#endif
