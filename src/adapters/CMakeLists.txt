# lull_adapter(<part> <pkg-config module> <the queue that it drives>)
macro(lull_adapter part module queue)
  string(TOUPPER LULL_${part} lull_switch)
  lull_optional_part(${lull_switch} "the adapter for ${queue}" ${module})
  if(${lull_switch}_FOUND)
    lull_add_library(${part} DESCRIPTION "A lull source for ${queue}" SOURCES ${part}.c adapter.c
                     HEADERS ${part}.h adapter.h LINK PkgConfig::${lull_switch} REQUIRES ${module})
  endif()
endmacro()

lull_adapter(verbs libibverbs "a verbs completion queue")
lull_adapter(ofi libfabric "a libfabric completion queue")
lull_adapter(ucx ucx "a UCX worker")
lull_adapter(uring liburing>=2.3 "an io_uring ring")
