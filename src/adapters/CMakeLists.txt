# These objects are compiled once, and go into each library that needs them, the job library too. A
# static link takes them from whichever archive comes first, so the copies never clash.
lull_add_objects(lull-adapter-objects adapter.c)
lull_add_objects(lull-ofi-source-objects EXCLUDE_FROM_ALL ofi_source.c)

# lull_adapter(<part> <pkg-config module> <the queue that it drives> [<object library>...])
macro(lull_adapter part module queue)
  string(TOUPPER LULL_${part} lull_switch)
  lull_optional_part(${lull_switch} "the adapter for ${queue}" ${module})
  if(${lull_switch}_FOUND)
    lull_add_library(${part} DESCRIPTION "A lull source for ${queue}" SOURCES ${part}.c
                     OBJECTS lull-adapter-objects ${ARGN} HEADERS ${part}.h adapter.h
                     LINK PkgConfig::${lull_switch} REQUIRES ${module})
    set_property(GLOBAL APPEND PROPERTY LULL_ADAPTERS ${part} ${module})
  endif()
endmacro()

lull_adapter(verbs libibverbs "a verbs completion queue")
lull_adapter(ofi libfabric "a libfabric completion queue" lull-ofi-source-objects)
lull_adapter(ucx ucx "a UCX worker")
lull_adapter(uring liburing>=2.3 "an io_uring ring")

target_include_directories(lull-ofi-source-objects SYSTEM PRIVATE ${LULL_OFI_INCLUDE_DIRS})
