! kparlua for a host program in Fortran 2018. Compile this file with the program, and link libkpar and Lua 5.4.
!
! It has each function of kpar.h, which describes them, as a subroutine whose last argument, `problem`, is allocated
! only after a failure. It also has as much of Lua as it takes to run scripts. None raises a Lua error or stops the
! program. Names and paths lose their trailing blanks.
module kpar
  use, intrinsic :: iso_c_binding
  implicit none
  private
  public :: kpar_open, kpar_close, kpar_run, kpar_run_file, kpar_call, kpar_share, kpar_set_global, kpar_push_global
  public :: kpar_pop, kpar_text
  public :: luaopen_kpar, kpar_version, kpar_set, kpar_set_log, kpar_set_stream, kpar_interrupt, kpar_take_interrupt
  public :: kpar_wrap, kpar_get, kpar_sync, kpar_modified, kpar_revoke, kpar_define
  public :: kpar_wrap_dlpack, kpar_get_dlpack, kpar_wrap_dlpack_versioned, kpar_get_dlpack_versioned

  type, bind(C), public :: kpar_array
    type(c_ptr) :: data = c_null_ptr, type = c_null_ptr
    integer(c_int) :: rank = 0
    type(c_ptr) :: extent = c_null_ptr, stride = c_null_ptr, space = c_null_ptr
    integer(c_int) :: readonly = 0
  end type

  integer(c_int), parameter, public :: KPAR_GET_WRITE = 1, KPAR_GET_IN_PLACE = 2

  integer(c_int), parameter :: LUA_OK = 0, LUA_TNIL = 0, LUA_TSTRING = 4
  character(*), parameter :: not_associated = "the array is not allocated", no_room = "Lua's stack is full"

  ! Makes a contiguous array a global of the scripts, whose u(i, j) is the host's u(i + 1, j + 1). The dummy argument is
  ! a pointer so that the compiler demands the TARGET attribute, and never passes a copy.
  interface kpar_share
    module procedure share_i8, share_i16, share_i32, share_i64, share_f32, share_f64, share_c64, share_c128, share_bool
  end interface

  interface kpar_define
    module procedure define_function, define_constant
  end interface

  interface
    integer(c_int) function luaopen_kpar(L) bind(C, name="luaopen_kpar")
      import
      type(c_ptr), value :: L
    end function
    type(c_ptr) function c_kpar_set(L, name, value) bind(C, name="kpar_set")
      import
      type(c_ptr), value :: L
      character(kind=c_char), intent(in) :: name(*), value(*)
    end function
    type(c_ptr) function c_kpar_set_log(L, log, context) bind(C, name="kpar_set_log")
      import
      type(c_ptr), value :: L, context
      type(c_funptr), value :: log
    end function
    type(c_ptr) function c_kpar_set_stream(L, space, stream) bind(C, name="kpar_set_stream")
      import
      type(c_ptr), value :: L, stream
      character(kind=c_char), intent(in), optional :: space(*)
    end function
    type(c_ptr) function c_kpar_wrap(L, array, release, context) bind(C, name="kpar_wrap")
      import
      type(c_ptr), value :: L, context
      type(kpar_array), intent(in), target :: array
      type(c_funptr), value :: release
    end function
    type(c_ptr) function c_kpar_get(L, index, flags, array) bind(C, name="kpar_get")
      import
      type(c_ptr), value :: L
      integer(c_int), value :: index, flags
      type(kpar_array), intent(out) :: array
    end function
    type(c_ptr) function c_kpar_wrap_dlpack(L, tensor) bind(C, name="kpar_wrap_dlpack")
      import
      type(c_ptr), value :: L, tensor
    end function
    type(c_ptr) function c_kpar_get_dlpack(L, index, flags, tensor) bind(C, name="kpar_get_dlpack")
      import
      type(c_ptr), value :: L
      integer(c_int), value :: index, flags
      type(c_ptr), intent(out) :: tensor
    end function
    type(c_ptr) function c_kpar_wrap_dlpack_versioned(L, tensor) bind(C, name="kpar_wrap_dlpack_versioned")
      import
      type(c_ptr), value :: L, tensor
    end function
    type(c_ptr) function c_kpar_get_dlpack_versioned(L, index, flags, tensor) bind(C, name="kpar_get_dlpack_versioned")
      import
      type(c_ptr), value :: L
      integer(c_int), value :: index, flags
      type(c_ptr), intent(out) :: tensor
    end function
    type(c_ptr) function c_kpar_sync(L, data) bind(C, name="kpar_sync")
      import
      type(c_ptr), value :: L, data
    end function
    type(c_ptr) function c_kpar_modified(L, data) bind(C, name="kpar_modified")
      import
      type(c_ptr), value :: L, data
    end function
    type(c_ptr) function c_kpar_revoke(L, data) bind(C, name="kpar_revoke")
      import
      type(c_ptr), value :: L, data
    end function
    type(c_ptr) function c_kpar_define(L, declaration, address) bind(C, name="kpar_define")
      import
      type(c_ptr), value :: L, address
      character(kind=c_char), intent(in) :: declaration(*)
    end function
    type(c_ptr) function c_kpar_interrupt(L) bind(C, name="kpar_interrupt")
      import
      type(c_ptr), value :: L
    end function
    type(c_ptr) function c_kpar_take_interrupt(L) bind(C, name="kpar_take_interrupt")
      import
      type(c_ptr), value :: L
    end function
    type(c_ptr) function c_kpar_version() bind(C, name="kpar_version")
      import
    end function
  end interface

  interface
    integer(c_size_t) function strlen(text) bind(C, name="strlen")
      import
      type(c_ptr), value :: text
    end function
    type(c_ptr) function luaL_newstate() bind(C, name="luaL_newstate")
      import
    end function
    subroutine lua_close(L) bind(C, name="lua_close")
      import
      type(c_ptr), value :: L
    end subroutine
    subroutine luaL_openlibs(L) bind(C, name="luaL_openlibs")
      import
      type(c_ptr), value :: L
    end subroutine
    subroutine luaL_requiref(L, name, open, is_global) bind(C, name="luaL_requiref")
      import
      type(c_ptr), value :: L, name
      type(c_funptr), value :: open
      integer(c_int), value :: is_global
    end subroutine
    integer(c_int) function luaL_loadstring(L, code) bind(C, name="luaL_loadstring")
      import
      type(c_ptr), value :: L, code
    end function
    integer(c_int) function luaL_loadfilex(L, path, mode) bind(C, name="luaL_loadfilex")
      import
      type(c_ptr), value :: L, path, mode
    end function
    integer(c_int) function lua_pcallk(L, arguments, results, handler, context, continuation) bind(C, name="lua_pcallk")
      import
      type(c_ptr), value :: L
      integer(c_int), value :: arguments, results, handler
      integer(c_intptr_t), value :: context
      type(c_funptr), value :: continuation
    end function
    integer(c_int) function lua_error(L) bind(C, name="lua_error")
      import
      type(c_ptr), value :: L
    end function
    integer(c_int) function lua_gettop(L) bind(C, name="lua_gettop")
      import
      type(c_ptr), value :: L
    end function
    integer(c_int) function lua_checkstack(L, count) bind(C, name="lua_checkstack")
      import
      type(c_ptr), value :: L
      integer(c_int), value :: count
    end function
    subroutine lua_settop(L, index) bind(C, name="lua_settop")
      import
      type(c_ptr), value :: L
      integer(c_int), value :: index
    end subroutine
    subroutine lua_rotate(L, index, count) bind(C, name="lua_rotate")
      import
      type(c_ptr), value :: L
      integer(c_int), value :: index, count
    end subroutine
    integer(c_int) function lua_type(L, index) bind(C, name="lua_type")
      import
      type(c_ptr), value :: L
      integer(c_int), value :: index
    end function
    subroutine lua_pushcclosure(L, body, upvalues) bind(C, name="lua_pushcclosure")
      import
      type(c_ptr), value :: L
      type(c_funptr), value :: body
      integer(c_int), value :: upvalues
    end subroutine
    subroutine lua_pushlightuserdata(L, address) bind(C, name="lua_pushlightuserdata")
      import
      type(c_ptr), value :: L, address
    end subroutine
    subroutine lua_pushnumber(L, number) bind(C, name="lua_pushnumber")
      import
      type(c_ptr), value :: L
      real(c_double), value :: number
    end subroutine
    type(c_ptr) function lua_touserdata(L, index) bind(C, name="lua_touserdata")
      import
      type(c_ptr), value :: L
      integer(c_int), value :: index
    end function
    type(c_ptr) function lua_tolstring(L, index, length) bind(C, name="lua_tolstring")
      import
      type(c_ptr), value :: L, length
      integer(c_int), value :: index
    end function
    real(c_double) function lua_tonumberx(L, index, is_number) bind(C, name="lua_tonumberx")
      import
      type(c_ptr), value :: L
      integer(c_int), value :: index
      integer(c_int), intent(out) :: is_number
    end function
    integer(c_int) function lua_getglobal(L, name) bind(C, name="lua_getglobal")
      import
      type(c_ptr), value :: L, name
    end function
    subroutine lua_setglobal(L, name) bind(C, name="lua_setglobal")
      import
      type(c_ptr), value :: L, name
    end subroutine
  end interface

contains

  ! Lua states

  ! Makes a state with Lua's standard libraries, and the module as `kp`.
  subroutine kpar_open(L, problem)
    type(c_ptr), intent(out) :: L
    character(:), allocatable, intent(out) :: problem
    L = luaL_newstate()
    problem = "out of memory"
    if (c_associated(L)) call protect(L, open_libraries, "kpar", 0, 1, problem)
    if (.not. allocated(problem)) call kpar_set_global(L, "kp", problem)
    if (allocated(problem)) call kpar_close(L)
  end subroutine

  subroutine kpar_close(L)
    type(c_ptr), intent(inout) :: L
    if (c_associated(L)) call lua_close(L)
    L = c_null_ptr
  end subroutine

  subroutine kpar_run(L, code, problem)
    type(c_ptr), intent(in) :: L
    character(*), intent(in) :: code
    character(:), allocatable, intent(out) :: problem
    call protect(L, load_string, code, 0, 1, problem)
    if (.not. allocated(problem)) call call_function(L, 0, 0, problem)
  end subroutine

  subroutine kpar_run_file(L, path, problem)
    type(c_ptr), intent(in) :: L
    character(*), intent(in) :: path
    character(:), allocatable, intent(out) :: problem
    call protect(L, load_file, path, 0, 1, problem)
    if (.not. allocated(problem)) call call_function(L, 0, 0, problem)
  end subroutine

  ! Calls a global function that takes numbers, and returns as many as `results` holds.
  subroutine kpar_call(L, name, arguments, results, problem)
    type(c_ptr), intent(in) :: L
    character(*), intent(in) :: name
    real(c_double), intent(in), optional :: arguments(:)
    real(c_double), intent(out), optional :: results(:)
    character(:), allocatable, intent(out) :: problem
    integer(c_int) :: top, given, wanted, n, is_number
    top = lua_gettop(L)
    given = 0
    wanted = 0
    if (present(arguments)) given = size(arguments)
    if (present(results)) wanted = size(results)
    problem = no_room
    if (lua_checkstack(L, 1 + max(given, wanted)) /= 0) call kpar_push_global(L, name, problem)
    if (allocated(problem)) return
    do n = 1, given
      call lua_pushnumber(L, arguments(n))
    end do
    call call_function(L, given, wanted, problem)
    do n = 1, wanted
      if (allocated(problem)) exit
      results(n) = lua_tonumberx(L, top + n, is_number)
      if (is_number == 0) problem = "'"//trim(name)//"' has not returned all its numbers"
    end do
    call lua_settop(L, top)
  end subroutine

  ! Pops a value, such as kpar_wrap has pushed, into a global.
  subroutine kpar_set_global(L, name, problem)
    type(c_ptr), intent(in) :: L
    character(*), intent(in) :: name
    character(:), allocatable, intent(out) :: problem
    problem = "Lua's stack is empty"
    if (lua_gettop(L) > 0) call protect(L, set_global, name, 1, 0, problem)
  end subroutine

  ! Pushes a global, which kpar_get then finds at the index -1. It is a failure if that is nil.
  subroutine kpar_push_global(L, name, problem)
    type(c_ptr), intent(in) :: L
    character(*), intent(in) :: name
    character(:), allocatable, intent(out) :: problem
    call protect(L, get_global, name, 0, 1, problem)
    if (allocated(problem)) return
    if (lua_type(L, -1) /= LUA_TNIL) return
    call kpar_pop(L)
    problem = "there is no global '"//trim(name)//"'"
  end subroutine

  subroutine kpar_pop(L)
    type(c_ptr), intent(in) :: L
    if (lua_gettop(L) > 0) call lua_settop(L, -2)
  end subroutine

  subroutine call_function(L, arguments, results, problem)
    type(c_ptr), intent(in) :: L
    integer(c_int), intent(in) :: arguments, results
    character(:), allocatable, intent(out) :: problem
    if (lua_pcallk(L, arguments, results, 0, 0_c_intptr_t, c_null_funptr) == LUA_OK) return
    problem = "a Lua error"
    if (lua_type(L, -1) == LUA_TSTRING) call take(lua_tolstring(L, -1, c_null_ptr), problem)
    call kpar_pop(L)
  end subroutine

  ! Runs one of the functions below, which may raise an error, with the text on top of its arguments.
  subroutine protect(L, work, text, arguments, results, problem)
    type(c_ptr), intent(in) :: L
    procedure(luaopen_kpar) :: work
    character(*), intent(in) :: text
    integer(c_int), intent(in) :: arguments, results
    character(:), allocatable, intent(out) :: problem
    character(:, c_char), allocatable, target :: terminated
    problem = no_room
    if (lua_checkstack(L, 2) == 0) return
    terminated = trim(text)//c_null_char
    call lua_pushcclosure(L, c_funloc(work), 0)
    call lua_rotate(L, -1 - arguments, 1)
    call lua_pushlightuserdata(L, c_loc(terminated))
    call call_function(L, arguments + 1, results, problem)
  end subroutine

  integer(c_int) function open_libraries(L) bind(C, name="")
    type(c_ptr), value :: L
    call luaL_openlibs(L)
    call luaL_requiref(L, lua_touserdata(L, 1), c_funloc(luaopen_kpar), 0)
    open_libraries = 1
  end function

  integer(c_int) function load_string(L) bind(C, name="")
    type(c_ptr), value :: L
    load_string = 1
    if (luaL_loadstring(L, lua_touserdata(L, 1)) /= LUA_OK) load_string = lua_error(L)
  end function

  integer(c_int) function load_file(L) bind(C, name="")
    type(c_ptr), value :: L
    load_file = 1
    if (luaL_loadfilex(L, lua_touserdata(L, 1), c_null_ptr) /= LUA_OK) load_file = lua_error(L)
  end function

  integer(c_int) function get_global(L) bind(C, name="")
    type(c_ptr), value :: L
    get_global = lua_getglobal(L, lua_touserdata(L, 1))
    get_global = 1
  end function

  integer(c_int) function set_global(L) bind(C, name="")
    type(c_ptr), value :: L
    call lua_rotate(L, 1, 1)
    call lua_setglobal(L, lua_touserdata(L, 1))
    set_global = 0
  end function

  ! Text from C

  function kpar_text(address) result(text)
    type(c_ptr), intent(in) :: address
    character(:), allocatable :: text
    call take(address, text)
    if (.not. allocated(text)) text = ""
  end function

  subroutine take(address, text)
    type(c_ptr), intent(in) :: address
    character(:), allocatable, intent(out) :: text
    character(kind=c_char), pointer :: letters(:)
    if (.not. c_associated(address)) return
    call c_f_pointer(address, letters, [strlen(address)])
    allocate (character(size(letters)) :: text)
    text = transfer(letters, text)
  end subroutine

  ! Fortran's arrays

  logical function is_empty(array)
    type(*), optional :: array(..)
    is_empty = .false.
    if (present(array)) is_empty = size(array, kind=c_int64_t) == 0
  end function

  type(c_ptr) function address_of(array)
    type(*), target, optional :: array(..)
    address_of = c_null_ptr
    if (present(array)) address_of = c_loc(array)
  end function

  ! Only through C's descriptor does gfortran see the gaps in one component of an array, such as particles%x.
  logical(c_bool) function has_no_gaps(array) bind(C, name="")
    type(*), target :: array(..)
    has_no_gaps = is_contiguous(array)
  end function

  subroutine share(L, name, type, array, is_whole, problem, readonly)
    type(c_ptr), intent(in) :: L
    character(*), intent(in) :: name, type
    type(*), target :: array(..)
    logical(c_bool), intent(in) :: is_whole
    character(:), allocatable, intent(out) :: problem
    logical, intent(in), optional :: readonly
    character(8, c_char), target :: terminated
    integer(c_int64_t), target :: extent(15), stride(15)
    type(kpar_array) :: described
    integer :: d
    problem = "'"//trim(name)//"' is not contiguous: share the whole array, and take a sub-view in the script"
    if (.not. is_whole) return
    terminated = type//c_null_char
    extent = 1
    extent(:rank(array)) = shape(array, c_int64_t)
    stride = [(product(max(extent(:d - 1), 1_c_int64_t)), d=1, size(stride))]
    described = kpar_array(c_null_ptr, c_loc(terminated), max(rank(array), 1), c_loc(extent), c_loc(stride))
    if (.not. is_empty(array)) described%data = c_loc(array)
    if (present(readonly)) described%readonly = merge(1, 0, readonly)
    call kpar_wrap(L, described, c_null_funptr, c_null_ptr, problem)
    if (.not. allocated(problem)) call kpar_set_global(L, name, problem)
  end subroutine

  ! One for each type: Fortran has no templates, and a CLASS(*) pointer would refuse the pointers of other types.
  subroutine share_i8(L, name, array, problem, readonly)
    type(c_ptr), intent(in) :: L
    character(*), intent(in) :: name
    integer(c_int8_t), pointer, intent(in) :: array(..)
    character(:), allocatable, intent(out) :: problem
    logical, intent(in), optional :: readonly
    problem = not_associated
    if (associated(array)) call share(L, name, "i8", array, has_no_gaps(array), problem, readonly)
  end subroutine

  subroutine share_i16(L, name, array, problem, readonly)
    type(c_ptr), intent(in) :: L
    character(*), intent(in) :: name
    integer(c_int16_t), pointer, intent(in) :: array(..)
    character(:), allocatable, intent(out) :: problem
    logical, intent(in), optional :: readonly
    problem = not_associated
    if (associated(array)) call share(L, name, "i16", array, has_no_gaps(array), problem, readonly)
  end subroutine

  subroutine share_i32(L, name, array, problem, readonly)
    type(c_ptr), intent(in) :: L
    character(*), intent(in) :: name
    integer(c_int32_t), pointer, intent(in) :: array(..)
    character(:), allocatable, intent(out) :: problem
    logical, intent(in), optional :: readonly
    problem = not_associated
    if (associated(array)) call share(L, name, "i32", array, has_no_gaps(array), problem, readonly)
  end subroutine

  subroutine share_i64(L, name, array, problem, readonly)
    type(c_ptr), intent(in) :: L
    character(*), intent(in) :: name
    integer(c_int64_t), pointer, intent(in) :: array(..)
    character(:), allocatable, intent(out) :: problem
    logical, intent(in), optional :: readonly
    problem = not_associated
    if (associated(array)) call share(L, name, "i64", array, has_no_gaps(array), problem, readonly)
  end subroutine

  subroutine share_f32(L, name, array, problem, readonly)
    type(c_ptr), intent(in) :: L
    character(*), intent(in) :: name
    real(c_float), pointer, intent(in) :: array(..)
    character(:), allocatable, intent(out) :: problem
    logical, intent(in), optional :: readonly
    problem = not_associated
    if (associated(array)) call share(L, name, "f32", array, has_no_gaps(array), problem, readonly)
  end subroutine

  subroutine share_f64(L, name, array, problem, readonly)
    type(c_ptr), intent(in) :: L
    character(*), intent(in) :: name
    real(c_double), pointer, intent(in) :: array(..)
    character(:), allocatable, intent(out) :: problem
    logical, intent(in), optional :: readonly
    problem = not_associated
    if (associated(array)) call share(L, name, "f64", array, has_no_gaps(array), problem, readonly)
  end subroutine

  subroutine share_c64(L, name, array, problem, readonly)
    type(c_ptr), intent(in) :: L
    character(*), intent(in) :: name
    complex(c_float_complex), pointer, intent(in) :: array(..)
    character(:), allocatable, intent(out) :: problem
    logical, intent(in), optional :: readonly
    problem = not_associated
    if (associated(array)) call share(L, name, "c64", array, has_no_gaps(array), problem, readonly)
  end subroutine

  subroutine share_c128(L, name, array, problem, readonly)
    type(c_ptr), intent(in) :: L
    character(*), intent(in) :: name
    complex(c_double_complex), pointer, intent(in) :: array(..)
    character(:), allocatable, intent(out) :: problem
    logical, intent(in), optional :: readonly
    problem = not_associated
    if (associated(array)) call share(L, name, "c128", array, has_no_gaps(array), problem, readonly)
  end subroutine

  subroutine share_bool(L, name, array, problem, readonly)
    type(c_ptr), intent(in) :: L
    character(*), intent(in) :: name
    logical(c_bool), pointer, intent(in) :: array(..)
    character(:), allocatable, intent(out) :: problem
    logical, intent(in), optional :: readonly
    problem = not_associated
    if (associated(array)) call share(L, name, "bool", array, has_no_gaps(array), problem, readonly)
  end subroutine

  ! The functions of kpar.h

  function kpar_version() result(version)
    character(:), allocatable :: version
    call take(c_kpar_version(), version)
  end function

  ! A blank value gives the built-in default.
  subroutine kpar_set(L, name, value, problem)
    type(c_ptr), intent(in) :: L
    character(*), intent(in) :: name, value
    character(:), allocatable, intent(out) :: problem
    call take(c_kpar_set(L, trim(name)//c_null_char, trim(value)//c_null_char), problem)
  end subroutine

  ! `log` is the c_funloc of a bind(C) subroutine with two type(c_ptr) values. kpar_text reads its line.
  subroutine kpar_set_log(L, log, context, problem)
    type(c_ptr), intent(in) :: L, context
    type(c_funptr), value :: log
    character(:), allocatable, intent(out) :: problem
    call take(c_kpar_set_log(L, log, context), problem)
  end subroutine

  subroutine kpar_set_stream(L, space, stream, problem)
    type(c_ptr), intent(in) :: L, stream
    character(*), intent(in), optional :: space
    character(:), allocatable, intent(out) :: problem
    if (present(space)) call take(c_kpar_set_stream(L, trim(space)//c_null_char, stream), problem)
    if (.not. present(space)) call take(c_kpar_set_stream(L, stream=stream), problem)
  end subroutine

  ! Without TARGET, gfortran's optimiser assumes that the address in `array` is not kept, and misses what scripts write.
  subroutine kpar_wrap(L, array, release, context, problem)
    type(c_ptr), intent(in) :: L, context
    type(kpar_array), intent(in), target :: array
    type(c_funptr), value :: release
    character(:), allocatable, intent(out) :: problem
    call take(c_kpar_wrap(L, array, release, context), problem)
  end subroutine

  subroutine kpar_get(L, index, flags, array, problem)
    type(c_ptr), intent(in) :: L
    integer(c_int), intent(in) :: index, flags
    type(kpar_array), intent(out) :: array
    character(:), allocatable, intent(out) :: problem
    call take(c_kpar_get(L, index, flags, array), problem)
  end subroutine

  subroutine kpar_wrap_dlpack(L, tensor, problem)
    type(c_ptr), intent(in) :: L, tensor
    character(:), allocatable, intent(out) :: problem
    call take(c_kpar_wrap_dlpack(L, tensor), problem)
  end subroutine

  subroutine kpar_get_dlpack(L, index, flags, tensor, problem)
    type(c_ptr), intent(in) :: L
    integer(c_int), intent(in) :: index, flags
    type(c_ptr), intent(out) :: tensor
    character(:), allocatable, intent(out) :: problem
    call take(c_kpar_get_dlpack(L, index, flags, tensor), problem)
  end subroutine

  subroutine kpar_wrap_dlpack_versioned(L, tensor, problem)
    type(c_ptr), intent(in) :: L, tensor
    character(:), allocatable, intent(out) :: problem
    call take(c_kpar_wrap_dlpack_versioned(L, tensor), problem)
  end subroutine

  subroutine kpar_get_dlpack_versioned(L, index, flags, tensor, problem)
    type(c_ptr), intent(in) :: L
    integer(c_int), intent(in) :: index, flags
    type(c_ptr), intent(out) :: tensor
    character(:), allocatable, intent(out) :: problem
    call take(c_kpar_get_dlpack_versioned(L, index, flags, tensor), problem)
  end subroutine

  ! Without an array, these three act on all of them.
  subroutine kpar_sync(L, array, problem)
    type(c_ptr), intent(in) :: L
    type(*), target, optional :: array(..)
    character(:), allocatable, intent(out) :: problem
    if (.not. is_empty(array)) call take(c_kpar_sync(L, address_of(array)), problem)
  end subroutine

  subroutine kpar_modified(L, array, problem)
    type(c_ptr), intent(in) :: L
    type(*), target, optional :: array(..)
    character(:), allocatable, intent(out) :: problem
    if (.not. is_empty(array)) call take(c_kpar_modified(L, address_of(array)), problem)
  end subroutine

  subroutine kpar_revoke(L, array, problem)
    type(c_ptr), intent(in) :: L
    type(*), target, optional :: array(..)
    character(:), allocatable, intent(out) :: problem
    if (.not. is_empty(array)) call take(c_kpar_revoke(L, address_of(array)), problem)
  end subroutine

  ! `address` is the c_loc of the value. gfortran sends a c_funloc here too, which it passes soundly only by value.
  subroutine define_constant(L, declaration, address, problem)
    type(c_ptr), intent(in) :: L
    character(*), intent(in) :: declaration
    type(c_ptr), value :: address
    character(:), allocatable, intent(out) :: problem
    call take(c_kpar_define(L, trim(declaration)//c_null_char, address), problem)
  end subroutine

  ! `address` is the c_funloc of a bind(C) procedure.
  subroutine define_function(L, declaration, address, problem)
    type(c_ptr), intent(in) :: L
    character(*), intent(in) :: declaration
    type(c_funptr), value :: address
    character(:), allocatable, intent(out) :: problem
    call define_constant(L, declaration, transfer(address, c_null_ptr), problem)
  end subroutine

  subroutine kpar_interrupt(L, problem)
    type(c_ptr), intent(in) :: L
    character(:), allocatable, intent(out) :: problem
    call take(c_kpar_interrupt(L), problem)
  end subroutine

  subroutine kpar_take_interrupt(L, problem)
    type(c_ptr), intent(in) :: L
    character(:), allocatable, intent(out) :: problem
    call take(c_kpar_take_interrupt(L), problem)
  end subroutine
end module
