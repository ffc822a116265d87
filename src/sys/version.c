/* lull_version(): the release that this library was built from. */
#include <lull/base.h>

const char *lull_version(void)
{
    return LULL_VERSION_STRING;
}
