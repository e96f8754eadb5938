# The library, shared or static. It takes Lua from its host, and stays loaded, as OpenMP's threads outlive any Lua state.
# `kpar_link_flags` is what links it without CMake, and `kpar_for_modules` is what a module that calls kpar.h links.
add_library(kpar)
add_library(kparlua::kpar ALIAS kpar)
target_include_directories(kpar INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/lua/include>)
target_link_libraries(kpar PRIVATE $<BUILD_INTERFACE:kpar_objects>)
add_library(kpar_for_modules INTERFACE)

# Each Fortran compiler has its own format of compiled modules, so the target that links this compiles the source.
add_library(kpar_fortran INTERFACE)
add_library(kparlua::fortran ALIAS kpar_fortran)
set_target_properties(kpar_fortran PROPERTIES EXPORT_NAME fortran)
target_sources(kpar_fortran INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/lua/fortran/kpar.f90>
                                      $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/kpar.f90>)
target_link_libraries(kpar_fortran INTERFACE kpar)

if(BUILD_SHARED_LIBS)
  set_target_properties(kpar PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
  target_link_options(kpar PRIVATE LINKER:-z,nodelete,--gc-sections,--sort-section=alignment)
  add_custom_command(TARGET kpar POST_BUILD COMMAND ${CMAKE_COMMAND} -E create_symlink $<TARGET_FILE_NAME:kpar> kpar.so)
  target_link_libraries(kpar_for_modules INTERFACE kpar)
  set(kpar_link_flags -lkpar)
  return()
endif()

# Modules find kpar.h's functions in the host, which must therefore hold and export even those that it does not call.
set(host_options -Wl,-z,nodelete)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS lua/include/kpar.h)
file(STRINGS lua/include/kpar.h declarations REGEX "^KPAR_API ")
foreach(declaration IN LISTS declarations)
  if(declaration MATCHES "([a-z_]*kpar[a-z_]*)\\(")
    list(APPEND host_options -Wl,-u,${CMAKE_MATCH_1},--export-dynamic-symbol=${CMAKE_MATCH_1})
  endif()
endforeach()
target_link_options(kpar INTERFACE ${host_options})

# By name, so that a host in another language than C need not find their packages.
set(libraries ${OpenMP_C_LIB_NAMES} m ${CMAKE_DL_LIBS})
if(KPAR_PNG AND PNG_FOUND)
  list(PREPEND libraries png z)
endif()
list(TRANSFORM libraries PREPEND -l)
foreach(library ${libraries})
  target_link_libraries(kpar INTERFACE $<INSTALL_INTERFACE:${library}>)
endforeach()
set(kpar_link_flags ${host_options} -lkpar ${libraries})
