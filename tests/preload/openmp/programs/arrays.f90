! OpenMP in Fortran: array statements shared among a team, a stencil, and Fortran's own lock calls.
program arrays
  use omp_lib
  implicit none
  integer, parameter :: n = 1000
  real(8) :: old(n), new(n), partial_sums(0:15)
  integer(omp_lock_kind) :: lock
  integer :: i, step, visits, positive

  old = [(sin(real(i, 8)) * i, i = 1, n)]
  new = old
  partial_sums = 0
  visits = 0
  positive = 0
  call omp_init_lock(lock)
  !$omp parallel private(step)
  do step = 1, 4
    !$omp do schedule(guided)
    do i = 2, n - 1
      new(i) = (old(i - 1) + old(i) + old(i + 1)) / 3
    end do
    !$omp workshare
    old = new
    !$omp end workshare
    call omp_set_lock(lock)
    visits = visits + 1
    call omp_unset_lock(lock)
  end do
  !$omp do schedule(static) reduction(+:positive)
  do i = 1, n
    partial_sums(omp_get_thread_num()) = partial_sums(omp_get_thread_num()) + old(i)
    if (old(i) > 0) positive = positive + 1
  end do
  !$omp end parallel
  call omp_destroy_lock(lock)
  print '(z16)', partial_sums
  print '(i0, 1x, i0)', visits, positive
  print '(a)', 'done'
end program
