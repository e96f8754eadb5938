add_library(spec_host MODULE host.c)
target_link_libraries(spec_host PRIVATE kpar_options OpenMP::OpenMP_C m m)
set_target_properties(spec_host PROPERTIES C_VISIBILITY_PRESET default PREFIX ""
                                           LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_library(spec_cgroup MODULE cgroup.c)
target_link_libraries(spec_cgroup PRIVATE kpar_options ${CMAKE_DL_LIBS})
set_target_properties(spec_cgroup PROPERTIES C_VISIBILITY_PRESET default PREFIX ""
                                             LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
