# lua/formula/store.lua becomes kpar_formula_store_source, without its indentation and its lines of comment.
file(GLOB scripts CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.lua)
list(FILTER scripts EXCLUDE REGEX "/native\\.lua$") # only definitions
foreach(script ${scripts})
  get_filename_component(name ${script} NAME_WE)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${script})
  file(READ ${script} text)
  string(REGEX REPLACE "\n *--[^\n]*" "" text "\n${text}")
  string(REGEX REPLACE "\n[\n ]*" "\n" text "${text}")
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/embedded/formula/${name}.lua CONTENT "@text@" @ONLY)
  kpar_embed(kpar_objects kpar_formula_${name}_source ${PROJECT_BINARY_DIR}/embedded/formula/${name}.lua)
endforeach()
