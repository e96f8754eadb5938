-- For `luarocks --lua-version 5.4 make` in a checkout.
rockspec_format = "3.0"
package = "kparlua"
version = "dev-1"
source = { url = "file://." }
description = {
  summary = "Hierarchical parallelism for Lua scripts",
  detailed = [[
Lua scripts describe nested team, thread and vector loops whose bodies are C.
They are compiled just in time, for CPU threads and SIMD lanes or an NVIDIA GPU.
On x86-64 their mathematics needs SLEEF (libsleef.so.3).]],
}
supported_platforms = { "linux" }
-- The build also looks for xxHash, libpng and DLPack, and on x86-64 for SLEEF. LuaRocks cannot ask by processor.
dependencies = { "lua >= 5.4, < 5.5" }
build = {
  type = "cmake",
  variables = {
    CMAKE_BUILD_TYPE = "Release",
    KPAR_RUNNER = "OFF",
    KPAR_MPI = "OFF",
    KPAR_SPECS = "OFF",
    -- The module is not linked with Lua, whose library need not exist.
    LUA_INCLUDE_DIR = "$(LUA_INCDIR)",
    LUA_LIBRARY = "unused",
  },
  install_pass = false,
  install = {
    -- The modules that need FFTW, libzip or HDF5 are not among these.
    lib = {
      kpar = "build.luarocks/kpar.so",
      ["kpar.files"] = "build.luarocks/kpar/files.so",
      ["kpar.fft"] = "build.luarocks/kpar/fft.so",
      ["kpar.cufft"] = "build.luarocks/kpar/cufft.so",
    },
  },
}
