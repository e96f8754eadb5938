// The calls that take a policy, arguments and a body: launches, and questions about them.
//
// Any allocation by Lua may run a finaliser, which may free a view or launch the same kernel. So each call first makes
// all the Lua objects that it needs, then reads its arguments, and allocates nothing more until core has returned.
#include "core/launch/launch.h"

#include "lua/launch/calculate.h"
#include "lua/launch/kernel.h"
#include "lua/launch/record.h"
#include "lua/policy/policy.h"
#include "lua/view/view.h"

enum { POLICY = 1, ARGUMENTS, BODY, OPTIONS, KERNEL, VIEWS }; // places on the stack

typedef struct {
  const kpar_state *state;
  kpar_space *space;
  kpar_lua_kernel *kernel;
  kpar_recording *recording;
  bool has_options;
  bool by_identity; // the kernel is the last that this string made, perhaps at another line
  kpar_request request;
  kpar_policy range; // what a number stands for
  kpar_argument items[KPAR_MAX_ARGUMENTS];
} call;

static const kpar_policy *read_policy(lua_State *L, call *self) {
  if (lua_type(L, POLICY) != LUA_TNUMBER) {
    if (kpar_lua_class_of(L, self->state, POLICY) == KPAR_CLASS_POLICY) return lua_touserdata(L, POLICY);
    kpar_lua_fail(L, "the policy must be an integer, or come from kp.range, kp.mdrange, kp.team or kp.grid, not %s",
                  kpar_lua_describe(L, POLICY));
  }
  static const kpar_policy plain = {.kind = KPAR_POLICY_RANGE, .rank = 1, .index_type = KPAR_I64};
  int is_whole;
  self->range = plain;
  self->range.hi[0] = lua_tointegerx(L, POLICY, &is_whole);
  if (!is_whole || self->range.hi[0] > KPAR_MAX_ITERATIONS)
    kpar_lua_fail(L, "the number of iterations must be an integer of at most 2^62, not %s",
                  kpar_lua_describe(L, POLICY));
  return &self->range;
}

static kpar_lua_kernel *push_kernel(lua_State *L, call *self, bool may_guess) {
  bool is_string = lua_type(L, BODY) == LUA_TSTRING;
  lua_pushvalue(L, BODY);
  self->by_identity = is_string && may_guess && lua_rawget(L, KPAR_LUA_CACHE) != LUA_TNIL;
  if (self->by_identity || kpar_lua_class_of(L, self->state, BODY) == KPAR_CLASS_KERNEL) return lua_touserdata(L, -1);
  lua_pop(L, 1);
  kpar_lua_kernel *kernel = kpar_lua_push_body(L, BODY);
  if (is_string) kpar_lua_cache_string(L, BODY);
  return kernel;
}

static kpar_lua_kernel *pick_tag(lua_State *L, const kpar_policy *policy) {
  if (policy->tag)
    lua_getiuservalue(L, POLICY, 1);
  else
    lua_pushnil(L);
  lua_insert(L, KERNEL);
  kpar_lua_kernel *kernel = kpar_lua_pick_tag(L, KERNEL);
  lua_remove(L, KERNEL);
  return kernel;
}

// Finds the space and the kernel. Only a launch may take a string's kernel by identity.
static void begin(lua_State *L, call *self, bool launches) {
  self->state = kpar_lua_state(L);
  const kpar_runtime *runtime = self->state->runtime ? self->state->runtime : kpar_lua_runtime(L);
  self->has_options = lua_gettop(L) >= OPTIONS && !lua_isnil(L, OPTIONS);
  lua_settop(L, OPTIONS);
  const kpar_policy *policy = read_policy(L, self);
  if (!lua_istable(L, ARGUMENTS))
    kpar_lua_fail(L, "the arguments must be a table such as { x = x }, not %s", kpar_lua_describe(L, ARGUMENTS));
  self->space = policy->space ? policy->space : runtime->current;
  if (!self->space) self->space = kpar_lua_space_or_current(L, NULL);
  self->recording = kpar_lua_recording_of(L, self->state);
  self->kernel =
      push_kernel(L, self, launches & (runtime->check == KPAR_CHECK_NONE) & !runtime->profile & !self->recording);
  if (policy->tag || self->kernel->has_tags) self->kernel = pick_tag(L, policy);
  self->request = (kpar_request){.nest = &self->kernel->nest, .policy = policy, .check = runtime->check};
}

static void require_usable(lua_State *L, const kpar_space *space) {
  kpar_error error;
  if (space->missing[0] && !kpar_space_usable(space, &error)) kpar_lua_raise(L, &error);
}

static void read_arguments(lua_State *L, call *self) {
  self->request.arguments = kpar_lua_arguments(L, self->state, ARGUMENTS, self->items);
}

static kpar_variant *find(call *self, kpar_launch *launch) {
  return kpar_kernel_find(&self->kernel->kernel, self->space, &self->request, &launch->bindings, &launch->shape);
}

// Most launches are like their kernel's last, and many share one table, of which each names a part.
static kpar_variant *find_latest(lua_State *L, call *self, kpar_launch *launch) {
  const kpar_variant *latest = self->kernel->kernel.variants;
  if (!latest || self->recording) return NULL;
  if (lua_getmetatable(L, ARGUMENTS)) return lua_pop(L, 1), NULL;
  self->request.arguments = kpar_lua_planned_arguments(L, self->state, ARGUMENTS, latest->exact, self->items);
  return find(self, launch);
}

static kpar_variant *get_variant(lua_State *L, call *self, kpar_launch *launch, kpar_error *error) {
  kpar_variant *variant = find_latest(L, self, launch);
  if (!variant) {
    read_arguments(L, self);
    variant = find(self, launch);
  }
  if (self->by_identity && (!variant || variant->plan->assertions)) {
    // A message may have to name the line, so it is worth looking up.
    self->kernel = push_kernel(L, self, false);
    self->request.nest = &self->kernel->nest;
    lua_replace(L, KERNEL);
    return get_variant(L, self, launch, error);
  }
  if (variant) return variant;
  kpar_lua_enlist_kernel(L, KERNEL);
  return kpar_kernel_add(&self->kernel->kernel, self->space, &self->request, &launch->bindings, &launch->shape, error);
}

static void read_into(lua_State *L, kpar_launch *launch) {
  kpar_lua_options(L, OPTIONS, "the launch's options", (const char *[]){"into", NULL});
  launch->is_into = kpar_lua_field(L, OPTIONS, "into");
  if (!launch->is_into) return;
  bool is_list = lua_istable(L, VIEWS);
  launch->view_count = is_list ? kpar_lua_table(L, VIEWS, "into", NULL) : 1;
  if (launch->view_count > KPAR_MAX_RESULTS) kpar_lua_fail(L, "into may list at most %d views", KPAR_MAX_RESULTS);
  luaL_checkstack(L, launch->view_count + LUA_MINSTACK, NULL);
  for (int v = 0; v < launch->view_count; v++) {
    if (is_list) lua_rawgeti(L, VIEWS, v + 1);
    kpar_class class = kpar_lua_class_of(L, kpar_lua_state(L), -1);
    if (class != KPAR_CLASS_VIEW && class != KPAR_CLASS_CELL)
      kpar_lua_fail(L, "into takes a view or a list of views, or cells in their place, not %s",
                    kpar_lua_describe(L, -1));
    launch->views[v] = lua_touserdata(L, -1);
    if (class == KPAR_CLASS_CELL) kpar_lua_check_settable(L, lua_touserdata(L, -1));
  }
}

static void push_result_views(lua_State *L, const call *self, kpar_launch *launch) {
  launch->is_into = false;
  launch->view_count = 0;
  if (self->has_options) {
    if (self->request.kind == KPAR_LAUNCH_FOR) kpar_lua_fail(L, "kp.parallel_for takes nothing after its body");
    read_into(L, launch);
  }
  if (launch->is_into || self->kernel->array_count == 0 || self->recording) return;
  luaL_checkstack(L, self->kernel->array_count + LUA_MINSTACK, NULL);
  while (launch->view_count < self->kernel->array_count) launch->views[launch->view_count++] = kpar_lua_push_view(L);
}

static int push_results(lua_State *L, const kpar_launch *launch) {
  if (launch->result_count > 1) luaL_checkstack(L, launch->result_count, NULL);
  size_t bytes = 0;
  for (int r = 0, v = 0; r < launch->result_count; r++) {
    if (launch->results[r].is_array) {
      bytes += kpar_view_bytes(launch->views[v]);
      lua_pushvalue(L, VIEWS + v++);
    } else {
      kpar_lua_push_element(L, launch->results[r].type, &launch->results[r].value);
    }
  }
  if (bytes) kpar_lua_charge(L, bytes);
  return launch->result_count;
}

static void find_variant(lua_State *L, call *self, kpar_launch *launch) {
  kpar_error error;
  for (int tries = 0; !(launch->variant = get_variant(L, self, launch, &error)); tries++) {
    if (error.located) kpar_lua_raise(L, &error);
    kpar_lua_recover(L, tries, &error);
  }
}

// The arguments are read again afterwards, since making the targets may run finalisers.
static int record(lua_State *L, call *self, kpar_launch *launch) {
  find_variant(L, self, launch);
  int results = launch->is_into ? 0 : kpar_lua_push_targets(L, launch);
  kpar_lua_anchor(L, KERNEL);
  find_variant(L, self, launch);
  kpar_lua_record_launch(L, launch);
  for (int r = lua_gettop(L) - results + 1, last = lua_gettop(L); r <= last; r++) {
    if (!kpar_lua_test(L, r, KPAR_CLASS_CELL)) continue;
    kpar_lua_push_result(L, r);
    lua_replace(L, r);
  }
  return results;
}

static int launch_as(lua_State *L, kpar_launch_kind kind) {
  call self; // neither is zeroed, for speed
  kpar_launch launch;
  kpar_error error;
  begin(L, &self, true);
  require_usable(L, self.space);
  self.request.kind = kind;
  launch.policy = self.request.policy;
  push_result_views(L, &self, &launch);
  if (self.recording) return record(L, &self, &launch);
  for (int tries = 0;; tries++) {
    launch.variant = get_variant(L, &self, &launch, &error);
    if (launch.variant && kpar_launch_prepare(&launch, &error) && kpar_launch_run(&launch, &error))
      return push_results(L, &launch);
    if (error.located) kpar_lua_raise(L, &error); // it is about the script's C, whatever it says of memory
    kpar_lua_recover(L, tries, &error);
  }
}

static int parallel_for(lua_State *L) { return launch_as(L, KPAR_LAUNCH_FOR); }
static int parallel_reduce(lua_State *L) { return launch_as(L, KPAR_LAUNCH_REDUCE); }
static int parallel_scan(lua_State *L) { return launch_as(L, KPAR_LAUNCH_SCAN); }

static int prepare(lua_State *L) {
  if (lua_gettop(L) != 1) kpar_lua_fail(L, "kp.kernel takes one body, which holds its options too");
  if (!kpar_lua_test(L, 1, KPAR_CLASS_KERNEL)) kpar_lua_push_body(L, 1);
  return 1;
}

static void begin_query(lua_State *L, call *self) {
  begin(L, self, false);
  const kpar_node *body = &self->kernel->nest.root;
  self->request.kind = body->scan_count ? KPAR_LAUNCH_SCAN : body->reducer_count ? KPAR_LAUNCH_REDUCE : KPAR_LAUNCH_FOR;
  if (self->space->backend->memory) self->request.check = KPAR_CHECK_NONE; // questions are about the GPU's own code
  read_arguments(L, self);
}

static int push_description(lua_State *L, bool explains) {
  call self;
  kpar_error error;
  kpar_text text = {0};
  begin_query(L, &self);
  self.request.check = KPAR_CHECK_NONE;
  bool emitted = explains ? kpar_kernel_explain(&self.kernel->kernel, self.space, &self.request, &text, &error)
                          : kpar_kernel_source(self.space, &self.request, &text, &error);
  return kpar_lua_return_text(L, &text, emitted ? NULL : &error);
}

static int source(lua_State *L) { return push_description(L, false); }
static int explain(lua_State *L) { return push_description(L, true); }

static int compile(lua_State *L) {
  call self;
  kpar_error error;
  kpar_launch launch;
  begin_query(L, &self);
  if (!get_variant(L, &self, &launch, &error)) kpar_lua_raise(L, &error);
  return 0;
}

static void begin_query_of(lua_State *L, call *self, kpar_policy_kind kind, const char *what) {
  begin_query(L, self);
  require_usable(L, self->space);
  if (self->request.policy->kind != kind)
    kpar_lua_fail(L, "%s needs a %s policy, not %s", what, kpar_lua_policy_what(kind),
                  kpar_lua_policy_what(self->request.policy->kind));
}

static void set_triple(lua_State *L, const char *name, const int64_t values[3]) {
  lua_createtable(L, 3, 0);
  for (int d = 0; d < 3; d++) {
    lua_pushinteger(L, values[d]);
    lua_rawseti(L, -2, d + 1);
  }
  lua_setfield(L, -2, name);
}

static int launch_shape(lua_State *L) {
  call self;
  kpar_error error;
  kpar_shape shape;
  begin_query_of(L, &self, KPAR_POLICY_GRID, "kp.launch_shape");
  if (!kpar_kernel_shape(self.space, &self.request, &shape, &error)) kpar_lua_raise(L, &error);
  lua_createtable(L, 0, 2);
  set_triple(L, "groups", shape.groups);
  set_triple(L, "size", (const int64_t[]){shape.size[0], shape.size[1], shape.size[2]});
  return 1;
}

static int push_team_size(lua_State *L, const char *what, bool largest) {
  call self;
  kpar_error error;
  int max, recommended;
  begin_query_of(L, &self, KPAR_POLICY_TEAM, what);
  if (!kpar_kernel_team_sizes(self.space, &self.request, &max, &recommended, &error)) kpar_lua_raise(L, &error);
  lua_pushinteger(L, largest ? max : recommended);
  return 1;
}

static int team_size_max(lua_State *L) { return push_team_size(L, "kp.team_size_max", true); }
static int team_size_recommended(lua_State *L) { return push_team_size(L, "kp.team_size_recommended", false); }

void kpar_lua_open_launches(lua_State *L) {
  static const luaL_Reg functions[] = {{"kernel", prepare},
                                       {"parallel_for", parallel_for},
                                       {"parallel_reduce", parallel_reduce},
                                       {"parallel_scan", parallel_scan},
                                       {"source", source},
                                       {"explain", explain},
                                       {"compile", compile},
                                       {"launch_shape", launch_shape},
                                       {"team_size_max", team_size_max},
                                       {"team_size_recommended", team_size_recommended},
                                       {NULL, NULL}};
  kpar_lua_register_with_cache(L, functions);
}
