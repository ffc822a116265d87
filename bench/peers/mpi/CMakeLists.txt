# The subjects of the mpi and harm suites: two programs, built for each MPI, and the applications.

include_directories(${PROJECT_SOURCE_DIR}/include)
include(patterns/sources.cmake)

if(TARGET peer-openmpi)
  lull_peer(mpi-openmpi SOURCES main.c messages.c LINK PkgConfig::PEER_OPENMPI ${CMAKE_DL_LIBS})
  lull_peer(small-openmpi SOURCES small.c ${PATTERN_SOURCES} LINK PkgConfig::PEER_OPENMPI)

  # Debian's applications are built with Open MPI.
  find_library(PEER_LAMMPS liblammps.so.0)
  find_path(PEER_LAMMPS_EXAMPLES melt/in.melt PATHS /usr/share/lammps/examples)
  if(PEER_LAMMPS AND PEER_LAMMPS_EXAMPLES)
    lull_peer(lammps SOURCES lammps.c LINK ${PEER_LAMMPS} PkgConfig::PEER_OPENMPI)
    target_compile_definitions(peer-lammps PRIVATE LAMMPS_EXAMPLES="${PEER_LAMMPS_EXAMPLES}")
  endif()

  find_program(PEER_ESPRESSO pw.x)
  find_path(PEER_ESPRESSO_PSEUDO Si.pz-vbc.UPF PATHS /usr/share/espresso/pseudo)
  if(PEER_ESPRESSO AND PEER_ESPRESSO_PSEUDO)
    lull_peer(espresso SOURCES espresso.c)
    target_compile_definitions(peer-espresso PRIVATE ESPRESSO_PW="${PEER_ESPRESSO}"
                               ESPRESSO_PSEUDO="${PEER_ESPRESSO_PSEUDO}"
                               ESPRESSO_INPUT="${CMAKE_CURRENT_SOURCE_DIR}/silicon.in")
  endif()

  execute_process(COMMAND /usr/bin/python3 -c "import mpi4py, numpy" RESULT_VARIABLE import_status
                  OUTPUT_QUIET ERROR_QUIET)
  if(import_status EQUAL 0)
    configure_file(kmeans.py ${LULL_PEERS_DIR}/kmeans COPYONLY)
  endif()
endif()

pkg_check_modules(PEER_MPICH QUIET IMPORTED_TARGET mpich)
if(PEER_MPICH_FOUND)
  find_program(PEER_HYDRA mpiexec.hydra HINTS ${PEER_MPICH_PREFIX}/bin)
endif()
if(PEER_MPICH_FOUND AND PEER_HYDRA)
  lull_peer(mpi-mpich SOURCES main.c messages.c LINK PkgConfig::PEER_MPICH ${CMAKE_DL_LIBS})
  lull_peer(small-mpich SOURCES small.c ${PATTERN_SOURCES} LINK PkgConfig::PEER_MPICH)
  # gcc takes MPICH's MPI_STATUSES_IGNORE, which is the address 1, for an array that is too short.
  target_compile_options(peer-mpi-mpich PRIVATE $<$<C_COMPILER_ID:GNU>:-Wno-stringop-overflow>)
  # Hydra finds its proxy beside the path that it was called by, so a symbolic link would not work.
  file(GENERATE OUTPUT ${LULL_PEERS_DIR}/mpirun.mpich
       CONTENT "#!/bin/sh\nexec '${PEER_HYDRA}' \"$@\"\n"
       FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ
                        WORLD_EXECUTE)
endif()

# Debian's LAMMPS lacks the OPENMP package, so this peer needs another one, such as conda-forge's.
set(LULL_LAMMPS_OPENMP_PREFIX "" CACHE PATH
    "A prefix that holds LAMMPS with its OPENMP package, and the Open MPI that it was built for")
if(LULL_LAMMPS_OPENMP_PREFIX)
  set(prefix ${LULL_LAMMPS_OPENMP_PREFIX})
  find_path(PEER_LAMMPS_EXAMPLES melt/in.melt PATHS /usr/share/lammps/examples REQUIRED)
  lull_peer(lammps-openmp SOURCES lammps.c LINK ${prefix}/lib/liblammps.so.0 ${prefix}/lib/libmpi.so)
  target_include_directories(peer-lammps-openmp SYSTEM PRIVATE ${prefix}/include)
  target_compile_definitions(peer-lammps-openmp PRIVATE LAMMPS_EXAMPLES="${PEER_LAMMPS_EXAMPLES}")
  file(CREATE_LINK ${prefix}/bin/mpirun ${LULL_PEERS_DIR}/mpirun.lammps-openmp SYMBOLIC)
endif()
