# Lua modules that let specs call kpar.h, whose functions they find in the runner.
add_library(embed_api MODULE api.c)
target_link_libraries(embed_api PRIVATE kpar_options)
add_library(embed_define MODULE define.c)
target_link_libraries(embed_define PRIVATE kpar_options)

# A host of the shared library.
add_executable(embed_host host.c)
target_link_libraries(embed_host PRIVATE kpar kpar_options OpenMP::OpenMP_C ${LUA_LIBRARIES})
add_executable(old_host old_host.c)
target_link_libraries(old_host PRIVATE kpar kpar_options ${LUA_LIBRARIES})

add_executable(interrupt_host interrupter.c)
target_link_libraries(interrupt_host PRIVATE kpar kpar_options ${LUA_LIBRARIES})

set_target_properties(embed_api embed_define embed_host interrupt_host old_host PROPERTIES PREFIX ""
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
