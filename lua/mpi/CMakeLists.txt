# The module kpar.mpi, and nothing else, needs MPI. It stays loaded, because it ends MPI when the process exits.
find_package(MPI QUIET COMPONENTS C)
if(NOT MPI_C_FOUND)
  message(STATUS "No MPI was found, so kpar.mpi is left out")
  return()
endif()

add_library(kpar_mpi MODULE collective.c message.c module.c node.c world.c)
kpar_embed(kpar_mpi kpar_mpi_calls calls.lua)
kpar_embed(kpar_mpi kpar_mpi_domain domain.lua)
target_link_libraries(kpar_mpi PRIVATE kpar_extension MPI::MPI_C ${CMAKE_DL_LIBS})
target_link_options(kpar_mpi PRIVATE LINKER:-z,nodelete)
set_target_properties(kpar_mpi PROPERTIES PREFIX "" OUTPUT_NAME mpi LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/kpar)
set_target_properties(kpar_mpi PROPERTIES INSTALL_RPATH $ORIGIN/../../.. INSTALL_RPATH_USE_LINK_PATH ON)
if(KPAR_INSTALL)
  install(TARGETS kpar_mpi DESTINATION ${KPAR_INSTALL_LUADIR}/kpar COMPONENT mpi)
endif()

if(KPAR_SPECS)
  add_executable(mpi_host ${PROJECT_SOURCE_DIR}/spec/mpi/host.c)
  target_link_libraries(mpi_host PRIVATE kpar_options MPI::MPI_C ${LUA_LIBRARIES})
  set_target_properties(mpi_host PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

  add_library(mock_cuda_aware MODULE ${PROJECT_SOURCE_DIR}/spec/mpi/cuda_aware.c)
  target_link_libraries(mock_cuda_aware PRIVATE kpar_options MPI::MPI_C ${CMAKE_DL_LIBS})
  set_target_properties(mock_cuda_aware PROPERTIES C_VISIBILITY_PRESET default
                                                   LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()
