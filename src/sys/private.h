/* Marks what liblull exports for lull's own libraries and tool alone; src/lull.map.in lists it. */
#ifndef LULL_SYS_PRIVATE_H
#define LULL_SYS_PRIVATE_H

#define LULL_PRIVATE __attribute__((visibility("default")))

#endif
