! Calls all that the Fortran module has, and stops with the number of the first expectation that fails.
module callbacks
  use, intrinsic :: iso_c_binding
  use kpar
  implicit none
  character(:), allocatable :: last_line
contains
  subroutine keep_line(context, line) bind(C)
    type(c_ptr), value :: context, line
    if (.not. c_associated(context)) last_line = kpar_text(line)
  end subroutine

  subroutine count_release(context) bind(C)
    type(c_ptr), value :: context
    integer(c_int), pointer :: count
    call c_f_pointer(context, count)
    count = count + 1
  end subroutine

  pure real(c_double) function pressure(density, energy) bind(C)
    real(c_double), value :: density
    real(c_double), intent(in) :: energy
    pressure = density*energy
  end function

  ! An optimiser knows all that happens to a local array, unless it sees that its address has been kept.
  real(c_double) function wrapped_local(L)
    type(c_ptr), intent(in) :: L
    real(c_double), target :: local(2)
    integer(c_int64_t), target :: extent(1)
    character(4, c_char), target :: type
    character(:), allocatable :: problem
    extent = 2
    type = "f64"//c_null_char
    call kpar_wrap(L, kpar_array(c_loc(local), c_loc(type), 1, c_loc(extent)), c_null_funptr, c_null_ptr, problem)
    call kpar_set_global(L, "x", problem)
    local = 1
    call kpar_run(L, "x[0] = x[1] + 1", problem)
    call kpar_revoke(L, problem=problem)
    wrapped_local = local(1)
  end function
end module

program fortran
  use callbacks
  implicit none
  type(c_ptr) :: L
  character(:), allocatable :: problem
  integer :: expectations = 0

  call kpar_open(L, problem); call succeeds()
  call run("assert(kp.version == '"//kpar_version()//"')")
  call try_scripts()
  call try_types()
  call try_layouts()
  call try_descriptions()
  call expect(nint(wrapped_local(L)) == 2)
  call try_definitions()
  call try_control()
  call kpar_close(L)
  call expect(.not. c_associated(L))
  deallocate (last_line)
  print '(i0, " as expected")', expectations

contains

  subroutine expect(holds)
    logical, intent(in) :: holds
    expectations = expectations + 1
    if (holds) return
    if (allocated(problem)) print *, problem
    error stop expectations
  end subroutine

  subroutine succeeds()
    call expect(.not. allocated(problem))
  end subroutine

  subroutine fails(words)
    character(*), intent(in) :: words
    call expect(allocated(problem))
    call expect(index(problem, words) > 0)
  end subroutine

  subroutine run(code)
    character(*), intent(in) :: code
    call kpar_run(L, code, problem); call succeeds()
  end subroutine

  subroutine try_scripts()
    real(c_double) :: results(2)
    call kpar_run(L, "x = = 1", problem); call fails("unexpected symbol")
    call kpar_run(L, "error {}", problem); call fails("a Lua error")
    call kpar_run_file(L, "no such.lua   ", problem); call fails("no such.lua: ")
    call run("function f(a, b) return a + b, b and a - b end function g() return 1 end")
    call kpar_call(L, "f ", [5.0_c_double, 2.0_c_double], results, problem); call succeeds()
    call expect(all(nint(results) == [7, 3]))
    call kpar_call(L, "f", problem=problem); call fails("arithmetic")
    call kpar_call(L, "g", results=results, problem=problem); call fails("has not returned all its numbers")
    call kpar_call(L, "h", problem=problem); call fails("no global 'h'")
    call run("setmetatable(_G, { __newindex = function() error 'strict' end })")
    call kpar_push_global(L, "f", problem); call succeeds()
    call kpar_set_global(L, "h", problem); call fails("strict")
    call run("setmetatable(_G, nil)")
    call kpar_set_global(L, "h", problem); call fails("stack is empty")
  end subroutine

  subroutine try_types()
    integer(c_int8_t), target :: i8(2) = [1_c_int8_t, -2_c_int8_t]
    integer(c_int16_t), target :: i16(2) = [1_c_int16_t, -2_c_int16_t]
    integer(c_int32_t), target :: i32(2) = [1, -2]
    integer(c_int64_t), target :: i64(2) = [1, -2]
    real(c_float), target :: f32(2) = [1, -2]
    real(c_double), target :: f64 = -2
    complex(c_float_complex), target :: c64(2) = (1, -2)
    complex(c_double_complex), target :: c128(2) = (1, -2)
    logical(c_bool), target :: bool(2) = [.false., .true.]
    call kpar_share(L, "i8", i8, problem); call succeeds()
    call kpar_share(L, "i16", i16, problem); call succeeds()
    call kpar_share(L, "i32", i32, problem); call succeeds()
    call kpar_share(L, "i64", i64, problem); call succeeds()
    call kpar_share(L, "f32", f32, problem); call succeeds()
    call kpar_share(L, "f64", f64, problem, readonly=.true.); call succeeds()
    call kpar_share(L, "c64", c64, problem); call succeeds()
    call kpar_share(L, "c128", c128, problem); call succeeds()
    call kpar_share(L, "bool", bool, problem); call succeeds()
    call run("for t in ('i8 i16 i32 i64 f32'):gmatch '%w+' do assert(_G[t].type == t and _G[t][1] == -2) end")
    call run("assert(#f64 == 1 and f64[0] == -2 and c64[1].im == -2 and c128[1].im == -2 and bool[1] == true)")
    call kpar_run(L, "f64[0] = 1", problem); call fails("read-only")
  end subroutine

  subroutine try_layouts()
    type particle
      real(c_double) :: x, v
    end type
    type(particle), target :: particles(3)
    integer(c_int32_t), allocatable, target :: a(:, :, :), empty(:, :)
    integer(c_int32_t), pointer :: nothing(:) => null()
    real(c_double), pointer :: speeds(:)
    integer :: i, j, k
    allocate (a(-1:2, 3, 2), empty(0, 3), source=0)
    call kpar_share(L, "a", a, problem); call succeeds()
    call run("kp.parallel_for(kp.mdrange(a.shape), { a = a }, 'a(i, j, k) = i + 10 * j + 100 * k;')")
    call kpar_sync(L, a, problem); call succeeds()
    call expect(all(reshape(a, [24]) == [(((i + 10*j + 100*k, i=0, 3), j=0, 2), k=0, 1)]))
    a(0, 3, 1) = -5
    call kpar_modified(L, a, problem); call succeeds()
    call run("assert(a:get(1, 2, 0) == -5)")
    call kpar_share(L, "plane", a(:, :, 2), problem); call succeeds()
    call run("assert(plane:get(3, 1) == 113)")
    call kpar_share(L, "row", a(1, :, 1), problem); call fails("'row' is not contiguous")
    call kpar_share(L, "x", particles%x, problem); call fails("'x' is not contiguous")
    speeds => particles%v
    call kpar_share(L, "v", speeds, problem); call fails("'v' is not contiguous")
    call kpar_share(L, "back", a(2:-1:-1, 1, 1), problem); call fails("'back' is not contiguous")
    call kpar_share(L, "inside", a(0:1, :, :), problem); call fails("'inside' is not contiguous")
    call kpar_share(L, "nothing", nothing, problem); call fails("not allocated")
    call kpar_share(L, "empty", empty, problem); call succeeds()
    call kpar_revoke(L, empty, problem); call succeeds()
    call run("assert(#empty == 0 and a:get(0, 0, 1) == 100)")
    call kpar_sync(L, problem=problem); call succeeds()
    call kpar_revoke(L, a, problem); call succeeds()
    call kpar_run(L, "return a:get(0, 0, 0)", problem); call fails("host")
  end subroutine

  subroutine try_descriptions()
    type(kpar_array) :: array
    type(c_ptr) :: tensor
    integer(c_int64_t), pointer :: extent(:)
    real(c_double), pointer :: values(:, :)
    integer(c_int), target, save :: releases = 0
    call run("v = kp.view('f64', { 2, 3 }, { layout = 'left' }) v:set(1, 2, 7)")
    call kpar_push_global(L, "v", problem); call succeeds()
    call kpar_get(L, -1, KPAR_GET_WRITE, array, problem); call succeeds()
    call c_f_pointer(array%extent, extent, [array%rank])
    call c_f_pointer(array%data, values, extent)
    call expect(kpar_text(array%type) == "f64" .and. all(extent == [2, 3]) .and. nint(values(2, 3)) == 7)
    array%readonly = 1
    call kpar_wrap(L, array, c_funloc(count_release), c_loc(releases), problem); call succeeds()
    call kpar_set_global(L, "w", problem); call succeeds()
    call run("assert(w:get(1, 2) == 7 and not pcall(w.set, w, 0, 0, 1)) w:free()")
    call expect(releases == 1)
    call kpar_get_dlpack(L, -1, 0, tensor, problem); call succeeds()
    call kpar_wrap_dlpack(L, tensor, problem); call succeeds()
    call kpar_get_dlpack_versioned(L, -1, KPAR_GET_IN_PLACE, tensor, problem); call succeeds()
    call kpar_wrap_dlpack_versioned(L, tensor, problem); call succeeds()
    call kpar_set_global(L, "w", problem); call succeeds()
    call run("assert(w:get(1, 2) == 7)")
    call kpar_pop(L)
    call kpar_pop(L)
    call kpar_get(L, -1, 0, array, problem); call fails("expected a view")
  end subroutine

  subroutine try_definitions()
    real(c_double), target :: heat = 2.5
    character(*), parameter :: total = "assert(kp.parallel_reduce(4, {}, 'f64 e = heat; acc += eos(i, &e);') == 15)"
    call kpar_set(L, "space", "serial", problem); call succeeds()
    call kpar_define(L, "double eos(double density, const double *energy) ", c_funloc(pressure), problem); call succeeds()
    call kpar_define(L, "const double heat", c_loc(heat), problem); call succeeds()
    call run(total)
    call kpar_define(L, "const double heat", c_null_ptr, problem); call succeeds()
    call kpar_run(L, total, problem); call fails("heat")
    call kpar_define(L, "real(8) heat", c_loc(heat), problem); call fails("cannot define")
  end subroutine

  subroutine try_control()
    call kpar_set(L, "threads", "3  ", problem); call succeeds()
    call kpar_set(L, "space", "openmp", problem); call succeeds()
    call run("assert(kp.concurrency() == 3)")
    call kpar_set(L, "threads", "", problem); call succeeds()
    call kpar_set(L, "thread", "1", problem); call fails("unknown setting 'thread'")
    call kpar_set_stream(L, "serial", c_null_ptr, problem); call fails("serial")
    call kpar_set_stream(L, stream=c_null_ptr, problem=problem); call fails("openmp")
    call kpar_set_log(L, c_funloc(keep_line), c_null_ptr, problem); call succeeds()
    call run("assert(kp.parallel_reduce(4, {}, 'acc += i;') == 6)")
    call expect(index(last_line, "a kernel") > 0)
    call kpar_interrupt(L, problem); call succeeds()
    call kpar_take_interrupt(L, problem); call fails("interrupted")
    call kpar_take_interrupt(L, problem); call succeeds()
  end subroutine
end program
