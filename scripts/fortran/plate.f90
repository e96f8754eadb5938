! Heat spreads through a plate from its first row. The program owns the temperatures, and a script moves them on.
program plate
  use, intrinsic :: iso_c_binding, only: c_double, c_ptr
  use kpar
  implicit none
  integer, parameter :: rows = 40, columns = 25
  real(c_double), allocatable, target :: u(:, :)
  real(c_double) :: change(1)
  character(4096) :: script
  character(:), allocatable :: problem
  type(c_ptr) :: L
  integer :: step

  allocate (u(rows, columns), source=0.0_c_double)
  if (command_argument_count() /= 1) stop "usage: plate relax.lua"
  call get_command_argument(1, script)
  call kpar_open(L, problem); call check()
  call kpar_share(L, "u", u, problem); call check()
  call kpar_run_file(L, script, problem); call check()

  do step = 1, 4
    u(1, :) = 25*step
    call kpar_modified(L, u, problem); call check()
    call kpar_call(L, "relax", [50.0_c_double], change, problem); call check()
    call kpar_sync(L, u, problem); call check()
    print '("step ", i0, ": u(3, 13) = ", f7.4, ", last change ", f7.4)', step, u(3, 13), change(1)
  end do

  call kpar_close(L)
  deallocate (u)

contains

  subroutine check()
    if (allocated(problem)) error stop problem
  end subroutine
end program
