# The Python package's native module, with the library, its modules and what they need in kparlua/lib/.
cmake_minimum_required(VERSION 3.22)
project(kparlua_python LANGUAGES C CXX)

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)
find_package(Lua 5.4 EXACT REQUIRED)

set(BUILD_SHARED_LIBS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Unlike the newer RUNPATH, an RPATH also serves the needs of the libraries that are carried.
add_link_options(LINKER:--disable-new-dtags)
add_subdirectory(../.. kparlua)

# Python has no Lua to lend, so the library brings one, and whatever links the library finds it there.
target_link_libraries(kpar PRIVATE -Wl,--whole-archive ${LUA_LIBRARY} -Wl,--no-whole-archive)

nanobind_add_module(_native NB_SUPPRESS_WARNINGS native/interrupt.cpp native/lua_values.cpp native/module.cpp
                    native/python_values.cpp native/state.cpp)
target_link_libraries(_native PRIVATE kpar kpar_options)
if(SLEEF_LIBRARY) # kernels find it because it is loaded
  target_link_libraries(_native PRIVATE -Wl,--push-state,--no-as-needed ${SLEEF_LIBRARY} -Wl,--pop-state)
endif()
if(KPAR_SANITIZE)
  target_compile_options(_native PRIVATE -fsanitize=${KPAR_SANITIZE} -fno-sanitize-recover=all)
  target_link_options(_native PRIVATE -fsanitize=${KPAR_SANITIZE})
endif()

# ship(TARGET FOLDER RPATH)
function(ship target folder rpath)
  set_target_properties(${target} PROPERTIES INSTALL_RPATH ${rpath} INSTALL_RPATH_USE_LINK_PATH OFF)
  install(TARGETS ${target} LIBRARY DESTINATION ${folder} COMPONENT python)
  install(CODE "list(APPEND shipped \"$<TARGET_FILE:${target}>\")" COMPONENT python)
endfunction()

# A wheel holds no links. The name is its own, since another libkpar in the process would go with another Lua.
set_target_properties(kpar PROPERTIES OUTPUT_NAME kpar-python)
set_property(TARGET kpar PROPERTY VERSION)
set_property(TARGET kpar PROPERTY SOVERSION)
ship(kpar kparlua/lib $ORIGIN)
ship(_native kparlua $ORIGIN/lib)
foreach(module fft fftw cufft files npz hdf5)
  if(TARGET kpar_${module})
    ship(kpar_${module} kparlua/lib/kpar $ORIGIN/..)
  endif()
endforeach()
install(SCRIPT carry.cmake COMPONENT python)
