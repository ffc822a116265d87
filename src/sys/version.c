#include <lull/base.h>

const char *lull_version(void)
{
    return LULL_VERSION_STRING;
}
