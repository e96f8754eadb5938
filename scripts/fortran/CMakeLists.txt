# A project of its own, which uses an installed kparlua.
cmake_minimum_required(VERSION 3.22)
project(plate LANGUAGES C Fortran) # CMake finds Lua's library only with C

find_package(Lua 5.4 EXACT REQUIRED)
find_package(kparlua 0.2 REQUIRED)

add_executable(plate plate.f90)
target_link_libraries(plate PRIVATE kparlua::fortran ${LUA_LIBRARIES})
