# The modules that are loaded on first use. Each library has one to itself, which is left out if that is not found.
add_library(kpar_extension STATIC extension.c ../../core/base/error.c ../../core/base/types.c
                                  ../../core/io/file.c)
target_link_libraries(kpar_extension PUBLIC kpar_options kpar_for_modules m)

# kpar_module(NAME SOURCES...) makes the module kpar.NAME. It stays loaded, as its library may have threads or handlers.
function(kpar_module name)
  add_library(kpar_${name} MODULE ${ARGN})
  target_link_libraries(kpar_${name} PRIVATE kpar_extension)
  target_link_options(kpar_${name} PRIVATE LINKER:-z,nodelete)
  set_target_properties(kpar_${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name}
                                                LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/kpar
                                                INSTALL_RPATH $ORIGIN/../../.. INSTALL_RPATH_USE_LINK_PATH ON)
  if(KPAR_INSTALL)
    install(TARGETS kpar_${name} DESTINATION ${KPAR_INSTALL_LUADIR}/kpar)
  endif()
endfunction()

add_subdirectory(../fft ../fft)
add_subdirectory(../files ../files)
