add_executable(kept_host host.c)
target_link_libraries(kept_host PRIVATE kpar_objects ${LUA_LIBRARIES})
set_target_properties(kept_host PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
