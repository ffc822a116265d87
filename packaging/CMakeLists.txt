# What is installed beside the libraries and the tool, and the Debian package of it all.

include(CMakePackageConfigHelpers)
get_property(LULL_ADAPTERS GLOBAL PROPERTY LULL_ADAPTERS)
configure_file(lull-config.cmake.in lull-config.cmake @ONLY)
write_basic_package_version_file(lull-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/lull-config.cmake
              ${CMAKE_CURRENT_BINARY_DIR}/lull-config-version.cmake DESTINATION ${LULL_CMAKE_DIR})

install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CONTRIBUTING.md
              ${PROJECT_SOURCE_DIR}/CHANGELOG.md ${PROJECT_SOURCE_DIR}/LICENSE
        DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/lull)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/lull)
if(TARGET lull-cli)
  install(FILES completion.bash RENAME lull
          DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/bash-completion/completions)
endif()

lull_declare_option(LULL_MAN "the man pages")
if(LULL_MAN_WANTED)
  find_package(Python3 3.9 QUIET COMPONENTS Interpreter)
  lull_resolve_option(LULL_MAN "the man pages" "${Python3_FOUND}" "there is no Python 3.9 or later")
endif()
if(LULL_MAN_FOUND)
  get_property(inputs GLOBAL PROPERTY LULL_HEADERS)
  list(REMOVE_DUPLICATES inputs)
  if(TARGET lull-cli AND NOT CMAKE_CROSSCOMPILING)
    list(APPEND inputs $<TARGET_FILE:lull-cli>)
    # `lull bench --help` is printed by this program.
    set(bench_program lull-bench)
  endif()
  set(script ${PROJECT_SOURCE_DIR}/scripts/man.py)
  set(pages ${PROJECT_BINARY_DIR}/man)
  add_custom_command(OUTPUT ${pages}/man3/lull_version.3
                     DEPENDS ${script} ${inputs} ${bench_program}
                     COMMAND Python3::Interpreter ${script} ${pages} ${PROJECT_VERSION} ${inputs}
                     COMMENT "Writing the man pages" VERBATIM)
  add_custom_target(lull-man ALL DEPENDS ${pages}/man3/lull_version.3)
  install(DIRECTORY ${pages}/ DESTINATION ${CMAKE_INSTALL_MANDIR})
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The lull maintainers")
  set(CPACK_PACKAGE_DESCRIPTION "The shared and static libraries, their headers, the lull tool,
the preload for MPI programs, the benchmarks, and the manual.")
  set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
  # A job loads these only when it needs them, so CPack cannot find them.
  set(loaded)
  if(LULL_JOB_OFI_FOUND)
    list(APPEND loaded libfabric1)
  endif()
  if(LULL_JOB_PMIX_FOUND)
    list(APPEND loaded libpmix2)
  endif()
  list(JOIN loaded ", " CPACK_DEBIAN_PACKAGE_RECOMMENDS)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
  include(CPack)
endif()
