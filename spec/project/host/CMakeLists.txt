# A C++ program whose Lua is C++ too, with kparlua fetched or installed. install.sh builds it.
cmake_minimum_required(VERSION 3.22)
project(host LANGUAGES CXX)

if(KPARLUA_GIT)
  add_subdirectory(../../../scripts/embed example) # which fetches it
  target_link_libraries(simulation PRIVATE kpar_options stdc++) # the example is C, so it needs Lua's names too
else()
  find_package(kparlua 0.2 REQUIRED)
endif()

add_executable(host host.cpp)
target_include_directories(host PRIVATE ${LUA_INCLUDE_DIR})
target_link_libraries(host PRIVATE kparlua::kpar ${LUA_LIBRARY})
set_target_properties(host PROPERTIES ENABLE_EXPORTS ON) # modules find a static Lua in the program
install(TARGETS host)
