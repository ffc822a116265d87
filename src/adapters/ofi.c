/* The public entry of the libfabric adapter. It is the only part that links against libfabric. */
#include "adapters/ofi_source.h"

int lull_ofi_add(lull_engine *engine, struct fid_cq *cq, const lull_ofi_options *options,
                 lull_source **out)
{
    return lull_ofi_source_add(engine, cq, options, fi_strerror, out);
}
