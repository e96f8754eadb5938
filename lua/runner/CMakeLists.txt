# The runner has the library's objects built in, which spares it a load at start-up.
file(GLOB runner_sources CONFIGURE_DEPENDS *.c)
add_executable(kparlua ${runner_sources})
find_library(EDIT_LIBRARY edit REQUIRED)
target_link_libraries(kparlua PRIVATE kpar_objects ${LUA_LIBRARIES} ${EDIT_LIBRARY})
set_target_properties(kparlua PROPERTIES ENABLE_EXPORTS ON) # C modules find a static Lua in the program
set_target_properties(kparlua PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# repl.lua becomes kpar_runner_repl. The definitions for editors, joined, are the REPL's help.
file(GLOB repl_parts CONFIGURE_DEPENDS *.lua)
foreach(part ${repl_parts})
  get_filename_component(name ${part} NAME_WE)
  kpar_embed(kparlua kpar_runner_${name} ${part})
endforeach()
file(GLOB definitions CONFIGURE_DEPENDS ../api/*.lua)
kpar_embed(kparlua kpar_runner_api ${definitions})

file(RELATIVE_PATH modules ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/lua/5.4)
target_compile_definitions(kparlua PRIVATE KPAR_MODULES_FROM_PROGRAM="${modules}")

set(manual ${PROJECT_BINARY_DIR}/kparlua.1)
add_custom_command(TARGET kparlua POST_BUILD VERBATIM
  COMMAND ${CMAKE_COMMAND} -D runner=$<TARGET_FILE:kparlua> -D manual=${manual}
          -D version=${PROJECT_VERSION} -P ${PROJECT_SOURCE_DIR}/lua/install/manual.cmake)
set_property(TARGET kparlua APPEND PROPERTY LINK_DEPENDS ${PROJECT_SOURCE_DIR}/lua/install/kparlua.1.in)
if(KPAR_INSTALL)
  install(TARGETS kparlua)
  install(FILES ${manual} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()
