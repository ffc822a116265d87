/* lull_options_copy(): accepts an option struct from an older or a newer release. */
#include <lull/base.h>

#include <errno.h>
#include <string.h>

/* This is far larger than any of lull's structs, so it catches an uninitialised `size` field. */
enum {
    MAX_OPTIONS_BYTES = 4096
};

int lull_options_copy(void *copy, size_t size, const void *given, const char *type)
{
    memset(copy, 0, size);
    if (given == NULL) {
        return 0;
    }
    size_t given_size = *(const size_t *)given;
    if (given_size < sizeof(size_t) || given_size > MAX_OPTIONS_BYTES ||
        given_size % sizeof(int) != 0) {
        return lull_set_error(-EINVAL, "%s.size is %zu; set it to sizeof(%s)", type, given_size,
                              type);
    }
    for (size_t offset = size; offset < given_size; offset++) {
        if (((const unsigned char *)given)[offset] != 0) {
            return lull_set_error(-E2BIG,
                                  "%s sets a field at byte %zu, which lull %s does not have", type,
                                  offset, lull_version());
        }
    }
    memcpy(copy, given, given_size < size ? given_size : size);
    return 0;
}
