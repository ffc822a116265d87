# How each of lull's libraries is built and installed.

file(RELATIVE_PATH LULL_PC_TO_PREFIX ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
file(RELATIVE_PATH LULL_PREFIX_TO_LIB ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH LULL_PREFIX_TO_INCLUDE ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
string(REGEX REPLACE "/$" "" LULL_PC_TO_PREFIX ${LULL_PC_TO_PREFIX})

set(LULL_CMAKE_DIR ${CMAKE_INSTALL_LIBDIR}/cmake/lull)

# lull_add_objects(<target> <file>...): compiles sources that go into one or more of the libraries.
function(lull_add_objects target)
  add_library(${target} OBJECT ${ARGN})
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  target_compile_options(${target} PRIVATE -fno-plt -fno-semantic-interposition -falign-functions=64)
endfunction()

# lull_add_library(<part> DESCRIPTION <text> SOURCES <file>... HEADERS <name in include/lull>...
#                  [LINK <target>...] [REQUIRES <pkg-config name>...] [MAP <version script>]
#                  [OBJECTS <target of lull_add_objects>...])
#
# Makes lull::<part> (shared) and lull::<part>-static from one set of objects, with a pkg-config
# file. Every part but "lull" is called lull-<part> and links liblull.
function(lull_add_library part)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "DESCRIPTION;MAP" "SOURCES;HEADERS;LINK;REQUIRES;OBJECTS")
  if(part STREQUAL "lull")
    set(name lull)
  else()
    set(name lull-${part})
    list(PREPEND arg_REQUIRES "lull = ${PROJECT_VERSION}")
  endif()
  if(NOT arg_MAP)
    set(arg_MAP ${PROJECT_SOURCE_DIR}/cmake/public.map)
  endif()

  lull_add_objects(${name}-objects ${arg_SOURCES})
  target_link_libraries(${name}-objects PRIVATE ${arg_LINK})

  set(objects ${name}-objects ${arg_OBJECTS})
  list(TRANSFORM objects REPLACE ".+" "$<TARGET_OBJECTS:\\0>")
  add_library(${name} SHARED ${objects})
  add_library(${name}-static STATIC ${objects})
  add_library(lull::${part} ALIAS ${name})
  add_library(lull::${part}-static ALIAS ${name}-static)
  set_target_properties(${name}-static PROPERTIES OUTPUT_NAME ${name})
  set_target_properties(${name} PROPERTIES VERSION ${PROJECT_VERSION}
                                           SOVERSION ${PROJECT_VERSION_MAJOR}
                                           INSTALL_RPATH $ORIGIN LINK_DEPENDS ${arg_MAP})
  # Binding at load time keeps the dynamic linker out of signal handlers.
  target_link_options(${name} PRIVATE LINKER:--version-script=${arg_MAP} LINKER:-z,now
                                      LINKER:-Bsymbolic-functions)
  foreach(suffix "" -static)
    set_target_properties(${name}${suffix} PROPERTIES EXPORT_NAME ${part}${suffix})
    target_include_directories(${name}${suffix} PUBLIC
                               $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
    target_link_libraries(${name}${suffix} PUBLIC ${arg_LINK})
    if(NOT part STREQUAL "lull")
      target_link_libraries(${name}${suffix} PUBLIC lull${suffix})
    endif()
  endforeach()

  list(JOIN arg_REQUIRES ", " requires)
  # In a .pc file, a comparison without spaces is a part of the name.
  string(REPLACE ">=" " >= " requires "${requires}")
  configure_file(${PROJECT_SOURCE_DIR}/cmake/library.pc.in ${name}.pc @ONLY)
  list(TRANSFORM arg_HEADERS PREPEND ${PROJECT_SOURCE_DIR}/include/lull/)
  set_property(GLOBAL APPEND PROPERTY LULL_HEADERS ${arg_HEADERS})
  install(TARGETS ${name} ${name}-static EXPORT ${name}
          INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT ${name} NAMESPACE lull:: FILE ${part}.targets.cmake DESTINATION ${LULL_CMAKE_DIR})
  install(FILES ${arg_HEADERS} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/lull)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name}.pc
          DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

# lull_declare_option(<OPTION> <description>): declares an ON, OFF or AUTO option. Sets <OPTION>_WANTED.
macro(lull_declare_option option description)
  set(${option} AUTO CACHE STRING "${description}: ON, OFF or AUTO")
  set_property(CACHE ${option} PROPERTY STRINGS ON OFF AUTO)
  set(${option}_FOUND FALSE)
  set(${option}_WANTED ${${option}})
endmacro()

# lull_resolve_option(<OPTION> <description> <whether its needs are met> <what is missing otherwise>)
#
# For a part that is wanted. Sets <OPTION>_FOUND; ON fails if that is false.
macro(lull_resolve_option option description met missing)
  set(${option}_FOUND ${met})
  string(TOUPPER "${${option}}" lull_choice)
  if(NOT ${option}_FOUND AND NOT lull_choice STREQUAL "AUTO")
    message(FATAL_ERROR "${option} is ON, but ${missing}")
  elseif(NOT ${option}_FOUND)
    message(STATUS "Leaving out ${description}: ${missing}")
  endif()
endmacro()

# lull_optional_part(<OPTION> <description> <pkg-config module>...)
#
# Both, for a part that needs those modules. They become the target PkgConfig::<OPTION>.
macro(lull_optional_part option description)
  lull_declare_option(${option} "${description}")
  if(${option}_WANTED)
    unset(${option}_FOUND)
    if(PKG_CONFIG_FOUND)
      pkg_check_modules(${option} QUIET IMPORTED_TARGET GLOBAL ${ARGN})
    endif()
    lull_resolve_option(${option} "${description}" "${${option}_FOUND}" "pkg-config does not find: ${ARGN}")
  endif()
endmacro()
