/*
 * LULL_PRIVATE marks a symbol that liblull exports only for lull's other libraries and its tool.
 * Each such symbol must also be listed in src/lull.map.in.
 */
#ifndef LULL_SYS_PRIVATE_H
#define LULL_SYS_PRIVATE_H

#define LULL_PRIVATE __attribute__((visibility("default")))

#endif
