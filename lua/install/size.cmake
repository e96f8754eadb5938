# Keeps the library small. Most of its code runs once for a kernel, beside a compiler or a load from disk, and is better
# small than fast. So a file is compiled for size unless it is named here, as running at each launch or for each element.
set(hot
    "core/base/(arena|complex|hash|text|types)" "core/(device|launch|memory)/.*"
    "core/graph/(calculation|node|replay)" "backends/cpu/(blocks|replay/(fused|pass|team))" "lua/(cell|formula)/cell" "core/io/(csr|decimal|heat_map|mtx|npy)"
    "core/nest/(policy|tree)" "core/plan/(bind|grid|numerics|scratch|shape|size)"
    "backends/cpu/(copies|fork_policy|launch|thread|threads|tiling|version|tuner/tuner)"
    "backends/check/(dry_run|launch|order|record|region|shadow)"
    "backends/cuda/(context|launch|memory|module|shape)" "backends/cudasim/(access|barrier|fiber|heap|machine)"
    "lua/(binding|launch|nest)/.*" "lua/formula/(formula|node|walk)" "lua/host/(array|host)" "lua/policy/(field|policy)"
    "lua/runtime/spaces" "lua/view/(memory|slice|table|view)")

# Lua's errors may be C++ exceptions, and only these files are ever on the stack when one is raised. The rest need no
# unwind tables: debuggers read those in the debug information.
set(unwound "lua/.*" "core/launch/.*" "core/plan/bind")

# Adds options to each of the library's files that none of the patterns names.
function(kpar_compile_others patterns options)
  foreach(source ${sources})
    file(RELATIVE_PATH other ${PROJECT_SOURCE_DIR} ${source})
    foreach(pattern ${patterns})
      list(FILTER other EXCLUDE REGEX "^${pattern}\\.c$")
    endforeach()
    if(other)
      set_property(SOURCE ${source} APPEND PROPERTY COMPILE_OPTIONS "$<$<NOT:$<CONFIG:Debug>>:${options}>")
    endif()
  endforeach()
endfunction()

if(NOT KPAR_SANITIZE)
  kpar_compile_others("${hot}" -Os)
  kpar_compile_others("${unwound}" "-fno-exceptions;-fno-asynchronous-unwind-tables;-fno-unwind-tables")
endif()

# So that the linker can drop what only the runner and the specs use.
target_compile_options(kpar_objects PRIVATE -ffunction-sections -fdata-sections)
# A small launch makes a hundred calls into Lua.
target_compile_options(kpar_objects PRIVATE -fno-plt)
