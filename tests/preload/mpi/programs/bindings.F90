! Two ranks, through the binding that HEADER, MODULE or F08 chooses. With an argument, rank 0 goes
! on only once it has seen rank 1 sleep.
program bindings
  use iso_c_binding, only: c_int
#if defined(F08)
  use mpi_f08
#elif defined(MODULE)
  use mpi
#endif
  implicit none
#if defined(HEADER)
  include 'mpif.h'
#endif
#if defined(F08)
#define TAG status%MPI_TAG
  type(MPI_Status) :: status
  type(MPI_Request) :: request
#else
#define TAG status(MPI_TAG)
  integer :: status(MPI_STATUS_SIZE), request
#endif
  interface
    subroutine await_sleeps(thread) bind(c)
      import :: c_int
      integer(c_int), value :: thread
    end subroutine
    integer(c_int) function thread_of(owner) bind(c)
      import :: c_int
      integer(c_int), value :: owner
    end function
  end interface
  integer :: rank, waiter, error, code
  logical :: done
  double precision, asynchronous :: own(3), total(3)

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  waiter = thread_of(1)
  own = [0.1d0, 1d17, 1d0 / 3] * (rank + 1)

  call await_peer_sleeps()
  call MPI_Allreduce(own, total, 3, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)
  print '(i0, a, 3(1x, z16))', rank, ' allreduce', total

  if (rank == 0) then
    call await_peer_sleeps()
    call MPI_Send(own, 3, MPI_DOUBLE_PRECISION, 1, 41, MPI_COMM_WORLD, error)
    call MPI_Send(own, 2, MPI_DOUBLE_PRECISION, 1, 42, MPI_COMM_WORLD, error)
  else
    call MPI_Recv(total, 3, MPI_DOUBLE_PRECISION, 0, MPI_ANY_TAG, MPI_COMM_WORLD, status, error)
    print '(i0, a, i0, 3(1x, z16))', rank, ' recv ', TAG, total
    call MPI_Irecv(total, 3, MPI_DOUBLE_PRECISION, 0, MPI_ANY_TAG, MPI_COMM_WORLD, request, error)
    done = .false.
    do while (.not. done)
      call MPI_Test(request, done, status, error)
    end do
    print '(i0, a, i0)', rank, ' test ', TAG
  end if

  call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN, error)
  call MPI_Send(own, 1, MPI_DOUBLE_PRECISION, 2, 0, MPI_COMM_WORLD, code)
  ! MPICH's upper bits differ from run to run.
  print '(i0, a, i0)', rank, ' error ', mod(code, 2**19)
  call MPI_Finalize(error)
  print '(i0, a)', rank, ' done'

contains

  subroutine await_peer_sleeps()
    if (rank == 0 .and. command_argument_count() > 0) call await_sleeps(waiter)
  end subroutine

end program
