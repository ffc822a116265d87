/* Lays out the members' segments one after another, in the extension of the node's memory. */
#include "job/rma/segment.h"

#include "node/rendezvous.h"
#include "sys/error.h"

#include <stdlib.h>

int lull_segments_map(lull_job *job)
{
    struct lull_node *node = &job->node;
    job->segments = calloc((size_t)node->count, sizeof *job->segments);
    job->abandoned_accesses = calloc((size_t)job->size, sizeof *job->abandoned_accesses);
    if (job->segments == NULL || job->abandoned_accesses == NULL) {
        return lull_fail_memory();
    }
    size_t bytes = 0;
    for (int member = 0; member < node->count; member++) {
        bytes += lull_round_to_pages(lull_job_segment_size(job, node->ranks[member]));
    }
    int result = bytes > 0 ? lull_rendezvous_extend_memory(node, bytes) : 0;
    char *next = node->extension;
    for (int member = 0; result == 0 && member < node->count; member++) {
        size_t size = lull_job_segment_size(job, node->ranks[member]);
        if (size > 0) {
            job->segments[member] = next;
            next += lull_round_to_pages(size);
        }
    }
    return result;
}
