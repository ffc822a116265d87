# A toolchain file for this machine's gcc with the headers and the C library of scripts/glibc-2.28.
# The programs name that library's loader, so they also run on it.
cmake_path(SET sysroot NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../build/glibc-2.28/conda/x86_64-conda-linux-gnu/sysroot)
set(CMAKE_C_COMPILER gcc)
set(CMAKE_SYSROOT ${sysroot})
# -B makes gcc take the start files and libc from there, although it searches its own folders first.
# conda-forge has cmocka 2, which deprecates assertions whose replacements version 1 lacks.
set(CMAKE_C_FLAGS_INIT "-B${sysroot}/usr/lib64 -Wno-deprecated-declarations")
set(CMAKE_EXE_LINKER_FLAGS_INIT
    "-Wl,--dynamic-linker=${sysroot}/lib64/ld-linux-x86-64.so.2,--disable-new-dtags,-rpath=${sysroot}/lib64:${sysroot}/../../lib")
