/* The program's own loops around MPI_Test and its like. */
#ifndef LULL_MPI_LOOP_H
#define LULL_MPI_LOOP_H

#include <stdint.h>

/* Until this is called, the rest does nothing but count. */
void lull_loop_prepare(void);

/* Before each test, and then one of the other two. */
void lull_loop_begin_test(void);
void lull_loop_found(void);

/* `question` is the same for two tests that ask the same. */
void lull_loop_missed(uint32_t question);

#endif
