# The peers of the `safepoint` suite.

lull_peer(requester SOURCES requester.c ${PROJECT_SOURCE_DIR}/bench/subjects/world.c
          LINK lull::lull-static)
target_include_directories(peer-requester PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_options(peer-requester PRIVATE LINKER:--wrap=lull_wait_get_mode)

pkg_check_modules(PEER_BOEHM QUIET IMPORTED_TARGET bdw-gc>=8.2)
if(PEER_BOEHM_FOUND)
  lull_peer(boehm SOURCES boehm.c LINK PkgConfig::PEER_BOEHM)
endif()
