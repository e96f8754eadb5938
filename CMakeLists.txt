cmake_minimum_required(VERSION 3.22)
file(STRINGS lua/include/kpar.h version REGEX "^#define KPAR_VERSION_(MAJOR|MINOR|PATCH) ")
string(REGEX MATCHALL "[0-9]+" version "${version}")
list(JOIN version . version)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS lua/include/kpar.h)
project(kparlua VERSION ${version} LANGUAGES C DESCRIPTION "Hierarchical parallelism for Lua scripts")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
option(KPAR_WERROR "Treat warnings as errors" OFF)
option(KPAR_RUNNER "Build the kparlua program, which needs libedit" ${PROJECT_IS_TOP_LEVEL})
option(KPAR_MPI "Build the module kpar.mpi, if MPI is found" ${PROJECT_IS_TOP_LEVEL})
option(KPAR_SPECS "Build the programs that the specs drive" ${PROJECT_IS_TOP_LEVEL})
option(KPAR_INSTALL "Add kparlua's files to the installation" ${PROJECT_IS_TOP_LEVEL})
option(KPAR_PNG "Save pictures as PNG files, if libpng is found" ON)
option(KPAR_LUA_CXX "Lua was compiled as C++, so its functions may have C++'s names" OFF)
if(PROJECT_IS_TOP_LEVEL) # inside another project the choice is that project's
  option(BUILD_SHARED_LIBS "Build libkpar.so, which is also the Lua module, and not libkpar.a" ON)
endif()
set(KPAR_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
include(GNUInstallDirs)
set(KPAR_INSTALL_LUADIR ${CMAKE_INSTALL_LIBDIR}/lua/5.4) # where Lua's C modules go

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_package(Lua 5.4 EXACT REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS C)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  find_library(SLEEF_LIBRARY libsleef.so.3 REQUIRED) # only kernels link it, when they are compiled
endif()

# What every C file of the project is compiled with.
add_library(kpar_options INTERFACE)
target_include_directories(kpar_options INTERFACE ${PROJECT_SOURCE_DIR})
target_include_directories(kpar_options SYSTEM INTERFACE ${LUA_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR} ${DLPACK_INCLUDE_DIR})
target_compile_definitions(kpar_options INTERFACE _GNU_SOURCE KPAR_VERSION="${PROJECT_VERSION}")
target_compile_options(kpar_options INTERFACE -Wall -Wextra -Wshadow $<$<BOOL:${KPAR_WERROR}>:-Werror>)
target_compile_options(kpar_options INTERFACE -fexceptions) # a Lua compiled as C++ throws its errors through lua/
if(KPAR_LUA_CXX)
  include(lua/install/cxx_lua.cmake)
endif()
if(KPAR_SANITIZE)
  add_compile_options(-fsanitize=${KPAR_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${KPAR_SANITIZE})
endif()

include(lua/install/embed.cmake)

file(GLOB sources CONFIGURE_DEPENDS core/*/*.c backends/*/*.c backends/*/*/*.c lua/*.c lua/*/*.c)
list(FILTER sources EXCLUDE REGEX "/lua/(extension|fft|files|mpi|runner)/[^/]*$") # they have targets of their own
add_library(kpar_objects OBJECT ${sources})
target_link_libraries(kpar_objects PUBLIC kpar_options OpenMP::OpenMP_C m ${CMAKE_DL_LIBS})

if(KPAR_PNG)
  find_package(PNG)
endif()
if(KPAR_PNG AND PNG_FOUND)
  target_link_libraries(kpar_objects PUBLIC PNG::PNG ZLIB::ZLIB)
  set_property(SOURCE core/base/packed.c APPEND PROPERTY COMPILE_DEFINITIONS KPAR_HAS_ZLIB)
  set_property(SOURCE core/io/heat_map.c APPEND PROPERTY COMPILE_DEFINITIONS KPAR_HAS_PNG)
endif()

include(lua/install/size.cmake)

# The toolkit is not needed, but where it is present the CUDA back end checks its declarations against the headers.
find_path(CUDA_INCLUDE_DIR cuda.h HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES include)
if(CUDA_INCLUDE_DIR)
  target_include_directories(kpar_objects SYSTEM PRIVATE ${CUDA_INCLUDE_DIR})
endif()

# backends/cpu/prelude/cpu.h becomes kpar_prelude_cpu. Those that a CPU's kernel does not need are packed.
file(GLOB preludes CONFIGURE_DEPENDS core/emit/prelude/* backends/*/prelude/*)
foreach(prelude ${preludes})
  get_filename_component(name ${prelude} NAME_WE)
  if(prelude MATCHES "/(emit|cpu|cuda)/prelude/[^/]*$")
    kpar_embed(kpar_objects kpar_prelude_${name} ${prelude})
  else()
    kpar_embed_packed(kpar_unpack_${name} ${prelude})
  endif()
endforeach()

kpar_embed_packed(kpar_unpack_sort_cpu lua/sort/cpu.lua)
kpar_embed_packed(kpar_unpack_sort_gpu lua/sort/gpu.lua)

# lua/formula/store.lua becomes kpar_formula_store_source.
file(GLOB formula_scripts CONFIGURE_DEPENDS lua/formula/*.lua)
list(FILTER formula_scripts EXCLUDE REGEX "/native\\.lua$") # only definitions
foreach(script ${formula_scripts})
  get_filename_component(name ${script} NAME_WE)
  kpar_embed(kpar_objects kpar_formula_${name}_source ${script})
endforeach()

include(lua/install/library.cmake)

if(KPAR_RUNNER)
  add_subdirectory(lua/runner)
endif()

add_subdirectory(lua/extension)

if(KPAR_MPI)
  add_subdirectory(lua/mpi)
endif()

if(KPAR_SPECS)
  add_subdirectory(scripts/bench/gpu)
  add_subdirectory(scripts/embed)
  add_subdirectory(spec/support/embed)
  add_subdirectory(spec/support/faults)
  add_subdirectory(spec/support/gpu)
  add_subdirectory(spec/support/host)
  add_subdirectory(spec/support/kept)
endif()

if(KPAR_SANITIZE MATCHES fuzzer)
  add_subdirectory(spec/fuzz)
endif()

if(KPAR_INSTALL)
  include(lua/install/install.cmake)
endif()
