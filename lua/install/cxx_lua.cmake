# Lets C call a Lua that was compiled as C++. The C++ compiler says what it names each function of Lua's headers, and
# every C file is compiled with a header that renames them so. Where luaconf.h has `extern "C"`, that header is empty.
enable_language(CXX)
set(folder ${PROJECT_BINARY_DIR}/cxx_lua)

set(source "")
foreach(header lua.h lauxlib.h lualib.h)
  file(READ ${LUA_INCLUDE_DIR}/${header} text)
  string(REGEX MATCHALL "\\(lua(L|open)?_[a-z0-9_]+\\) *\\(" declared "${text}")
  string(REGEX REPLACE "\\(([A-Za-z0-9_]+)\\) *\\(" "auto use_\\1 = &\\1" uses "${declared}")
  string(APPEND source "#include \"${header}\"\n${uses};\n")
endforeach()
file(WRITE ${folder}/uses.cpp "${source}")
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -I${LUA_INCLUDE_DIR} -S -o - ${folder}/uses.cpp
                OUTPUT_VARIABLE assembly COMMAND_ERROR_IS_FATAL ANY)

set(pragmas "")
string(REGEX MATCHALL "_Z[0-9]+lua[A-Za-z0-9_]+" symbols "${assembly}")
foreach(symbol ${symbols})
  string(REGEX MATCH "^_Z([0-9]+)(.*)" unused ${symbol})
  string(SUBSTRING ${CMAKE_MATCH_2} 0 ${CMAKE_MATCH_1} name)
  string(APPEND pragmas "#pragma redefine_extname ${name} ${symbol}\n")
endforeach()
file(CONFIGURE OUTPUT ${folder}/names.h CONTENT "${pragmas}" @ONLY)
target_compile_options(kpar_options INTERFACE $<$<COMPILE_LANGUAGE:C>:-include${folder}/names.h>)
list(APPEND LUA_LIBRARIES ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
