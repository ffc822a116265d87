/* The environment and the description of each communication library's subjects. */
#include "suites/peers.h"

/*
 * These settings keep Open MPI on shared memory and loopback. Version 4 calls its shared-memory
 * transport "vader", and version 5 accepts that as an alias of "sm". Version 5's launcher cannot be
 * restricted to loopback, but it sends nothing when all ranks are on one host.
 */
#define OPEN_MPI                                                                                   \
    "OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_osc=^ucx OMPI_MCA_oob_tcp_if_include=lo "   \
    "PMIX_MCA_ptl_tcp_if_include=lo "
#define MPICH "FI_PROVIDER=tcp FI_TCP_IFACE=lo "
#define COPYING "OMPI_MCA_btl_vader_single_copy_mechanism=none OMPI_MCA_smsc=^cma,xpmem,knem "
#define SPINNING "OMPI_MCA_mpi_yield_when_idle=0"
#define YIELDING "OMPI_MCA_mpi_yield_when_idle=1"

struct subject peer_open_mpi(bool yields)
{
    return (struct subject){"Open MPI",
                            "peer",
                            "openmpi",
                            LAUNCH_MPIRUN,
                            .environment = yields ? OPEN_MPI YIELDING : OPEN_MPI SPINNING,
                            .settings = yields ? "ob1 over shared memory, mpi_yield_when_idle"
                                               : "ob1 over shared memory, spinning"};
}

struct subject peer_open_mpi_copying(bool yields)
{
    struct subject subject = peer_open_mpi(yields);
    subject.name = "Open MPI, 2 copies";
    subject.environment = yields ? OPEN_MPI COPYING YIELDING : OPEN_MPI COPYING SPINNING;
    subject.settings = "as Open MPI, without its single-copy mechanism";
    return subject;
}

struct subject peer_open_mpi_tcp(void)
{
    struct subject subject = peer_open_mpi(false);
    subject.environment = OPEN_MPI SPINNING " OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo";
    subject.settings = "ob1 over TCP on loopback, spinning";
    return subject;
}

struct subject peer_open_mpi_default(bool spawns)
{
    struct subject subject = peer_open_mpi(false);
    subject.environment =
        spawns ? OPEN_MPI "OMPI_MCA_btl=self,vader,tcp OMPI_MCA_btl_tcp_if_include=lo" : OPEN_MPI;
    subject.settings =
        spawns ? "ob1 over shared memory and TCP on loopback" : "ob1 over shared memory";
    return subject;
}

struct subject peer_lammps_openmp(struct subject stock)
{
    stock.program = "lammps-openmp";
    stock.mpirun = "mpirun.lammps-openmp";
    return stock;
}

struct subject peer_mpich(bool uses_tcp)
{
    return (struct subject){
        "MPICH",
        "peer",
        "mpi-mpich",
        LAUNCH_MPIRUN,
        .environment = uses_tcp ? MPICH "UCX_TLS=self,tcp UCX_NET_DEVICES=lo MPIR_CVAR_NOLOCAL=1"
                                : MPICH "UCX_TLS=self,sm",
        .settings = uses_tcp ? "ch4 over TCP on loopback" : "ch4 over shared memory",
        .is_mpich = true};
}

struct subject peer_under_lull(struct subject stock, const char *options)
{
    stock.name = stock.is_mpich ? "MPICH, lull" : "Open MPI, lull";
    stock.group = "lull";
    stock.settings = NULL;
    stock.exec = options;
    return stock;
}

struct subject peer_ucx(bool yields)
{
    return (struct subject){
        "UCX",
        "peer",
        "ucx",
        LAUNCH_RANKS,
        .arguments = yields ? "yields=1" : NULL,
        .environment = "UCX_TLS=posix",
        .settings = yields ? "eager active messages over shared memory, single-threaded, yielding"
                           : "eager active messages over shared memory, "
                             "single-threaded, spinning"};
}

struct subject peer_gasnet(bool yields)
{
    return (struct subject){"GASNet-EX", "peer", "gasnet", .arguments = yields ? "yields=1" : NULL,
                            .settings = yields ? "smp-seq, medium requests, GASNET_WAIT_BLOCK"
                                               : "smp-seq, medium requests, spinning"};
}

struct subject peer_lull_on_tcp(const char *arguments)
{
    return (struct subject){"lull",
                            "lull",
                            .launch = LAUNCH_RANKS,
                            .arguments = arguments,
                            .environment = PEER_LULL_ON_TCP,
                            .settings = "libfabric's tcp provider on loopback"};
}
