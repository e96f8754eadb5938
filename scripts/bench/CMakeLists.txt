# The programs that `./dev bench` compares with. A project of its own, so that the library's build needs no C++.
cmake_minimum_required(VERSION 3.22)
project(kparlua_bench LANGUAGES C CXX)

set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
find_package(OpenMP REQUIRED)
add_compile_options(-O3 -march=native -fno-math-errno -Wall -Wextra)
add_compile_definitions(_GNU_SOURCE)
include_directories(../..)

foreach(name baseline cg)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE OpenMP::OpenMP_C m)
endforeach()

find_program(LUA lua5.4 REQUIRED)
function(add_ordinary peer suffix)
  set(folder ${CMAKE_CURRENT_SOURCE_DIR}/ordinary)
  add_custom_command(OUTPUT ordinary.${suffix} COMMAND ${LUA} ${folder}/peer.lua ${peer} ordinary.${suffix}
                     DEPENDS ${folder}/peer.lua ${folder}/cases.lua VERBATIM)
  add_executable(ordinary_${peer} ordinary.${suffix})
  target_link_libraries(ordinary_${peer} PRIVATE ${ARGN})
endfunction()
add_ordinary(c c OpenMP::OpenMP_C m)

# Kokkos_ROOT or CMAKE_PREFIX_PATH names an installed one, built for OpenMP.
find_package(Kokkos QUIET)
if(Kokkos_FOUND)
  foreach(name kokkos kokkos_fast)
    add_executable(${name} kokkos.cpp)
    target_link_libraries(${name} PRIVATE Kokkos::kokkos)
  endforeach()
  target_compile_options(kokkos_fast PRIVATE -ffast-math)
  add_ordinary(kokkos cpp Kokkos::kokkos)
endif()
