// The libraries that a body's `link` option names.
#include "backends/cpu/cpu.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

// Once loaded, a library is found by its soname wherever it lies. It stays, since it may have started threads.
static bool add_file(kpar_text *arguments, const char *path, kpar_error *error) {
  void *library = dlopen(path, RTLD_LAZY | RTLD_NODELETE);
  if (!library) return kpar_fail(error, "cannot link a library: %s", dlerror());
  dlclose(library);
  kpar_text_puts(arguments, path);
  return true;
}

// The argument starts with "/" or "-l", so that no item can pass for an option.
static bool add_item(kpar_text *arguments, const kpar_site *script, const char *item, kpar_error *error) {
  char path[PATH_MAX];
  bool is_path = strchr(item, '/'), is_file = is_path || strstr(item, ".so");
  if (is_file && kpar_site_locate(script, ".", item, path)) return add_file(arguments, path, error);
  if (is_path) return kpar_fail(error, "cannot link '%s': there is no such file (paths start at the script)", item);
  if (!*item || *item == '-') return kpar_fail(error, "link takes names such as \"gsl\" and paths, not '%s'", item);
  kpar_text_printf(arguments, is_file ? "-l:%s" : "-l%s", item);
  return true;
}

static void add_argument(kpar_text *list, const char *argument) {
  kpar_text_add(list, (const void *)&argument, sizeof argument);
}

const char *const *kpar_cpu_link(kpar_cpu_libraries *libraries, const kpar_nest *nest, const char *const *usual,
                                 kpar_error *error) {
  kpar_text *arguments = &libraries->arguments, *list = &libraries->list;
  if (!nest->link) return usual;
  kpar_text_add(arguments, "-xnone", sizeof "-xnone"); // what follows the source is not C
  for (const char *const *item = nest->link; *item; item++) {
    if (!add_item(arguments, &nest->root.site, *item, error)) {
      kpar_site_blame(nest->root.site, error);
      return NULL;
    }
    kpar_text_add(arguments, "", 1);
  }
  for (size_t at = 0; !arguments->failed && at < arguments->length; at += strlen(arguments->data + at) + 1)
    add_argument(list, arguments->data + at);
  for (; *usual; usual++) add_argument(list, *usual);
  add_argument(list, NULL);
  if (!arguments->failed && !list->failed) return (const char *const *)list->data;
  kpar_error_set(error, "out of memory");
  return NULL;
}
