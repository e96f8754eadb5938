# Copies the libraries that the files in `shipped` need into the wheel.
# The system keeps those that a process must have only one of, or that must get its security updates.
file(GET_RUNTIME_DEPENDENCIES MODULES ${shipped} RESOLVED_DEPENDENCIES_VAR needed
     PRE_EXCLUDE_REGEXES "^ld-" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+|gomp|omp|asan|ubsan)\\.so"
                         "^lib(z|bz2|crypto|ssl|gnutls|curl[-a-z]*|kpar-python)\\.so")
foreach(library ${needed})
  get_filename_component(name ${library} NAME)
  file(COPY_FILE ${library} ${CMAKE_INSTALL_PREFIX}/kparlua/lib/${name})
endforeach()
