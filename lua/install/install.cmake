# What `cmake --install` and CPack lay out. No installed file names the prefix, so the tree can be moved.
include(CMakePackageConfigHelpers)

set(staged ${PROJECT_BINARY_DIR}/install)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/kparlua)

install(TARGETS kpar EXPORT kparlua INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS kpar_fortran EXPORT kparlua)
install(FILES lua/include/kpar.h lua/fortran/kpar.f90 TYPE INCLUDE)
install(DIRECTORY lua/api/ DESTINATION ${CMAKE_INSTALL_DATADIR}/kparlua/definitions)
install(DIRECTORY scripts DESTINATION ${CMAKE_INSTALL_DATADIR}/kparlua)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/kparlua)
install(FILES README.md DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/kparlua)

# The module is a link to the library, so that a host that links one and requires the other loads a single copy.
file(MAKE_DIRECTORY ${staged})
if(BUILD_SHARED_LIBS)
  file(CREATE_LINK ../../libkpar.so.${PROJECT_VERSION_MAJOR} ${staged}/kpar.so SYMBOLIC)
  install(FILES ${staged}/kpar.so DESTINATION ${KPAR_INSTALL_LUADIR})
endif()

file(CREATE_LINK ../../kparlua/scripts ${staged}/scripts SYMBOLIC) # for the manual's links
install(FILES ${staged}/scripts DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/kparlua)

install(EXPORT kparlua NAMESPACE kparlua:: FILE kparluaConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(${staged}/kparluaConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${staged}/kparluaConfigVersion.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH headers_from_library ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN kpar_link_flags " " link_flags)
configure_file(lua/install/kparlua.pc.in ${staged}/kparlua.pc @ONLY)
install(FILES ${staged}/kparlua.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB TGZ)
  set(CPACK_PACKAGE_FILE_NAME kparlua-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_PACKAGE_CONTACT "The kparlua maintainers")
  set(CPACK_PACKAGE_DESCRIPTION "Lua scripts describe nested team, thread and vector loops whose bodies are C.
They are compiled just in time, for CPU threads and SIMD lanes or an NVIDIA GPU.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION science)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=") # a packaged host goes on with later releases
  if(SLEEF_LIBRARY) # kernels link it, so dpkg-shlibdeps does not see it
    set(CPACK_DEBIAN_UNSPECIFIED_PACKAGE_DEPENDS libsleef3)
  endif()
  # A machine that runs from a pack needs no compiler.
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "gcc | clang, libc6-dev, g++ | clang")
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "lua5.4, liblua5.4-dev")
  # kpar.mpi is a package of its own, so that the main one does not depend on MPI.
  set(CPACK_DEB_COMPONENT_INSTALL ON)
  set(CPACK_DEBIAN_UNSPECIFIED_PACKAGE_NAME kparlua)
  set(CPACK_DEBIAN_MPI_PACKAGE_DEPENDS "kparlua (= ${PROJECT_VERSION})")
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${PROJECT_BINARY_DIR})
  include(CPack)
endif()
