// What the files that bind views share.
#pragma once

#include "lua/recording/recording.h"

// kpar_lua_push_view for any object that starts with a kpar_lua_view, and its __gc.
void *kpar_lua_push_memory(lua_State *L, kpar_class kind, size_t size);
int kpar_lua_view_collect(lua_State *L);
// Pushes a new view, given the index of its table of options. A view's label is its user value.
kpar_view *kpar_lua_create_view(lua_State *L, kpar_type type, int rank, const int64_t *extent, int options);

// Tells the collector of memory that it cannot see. This too may run finalisers.
void kpar_lua_charge(lua_State *L, size_t bytes);
// For `for (int tries = 0; !attempt(&error); tries++) kpar_lua_recover(L, tries, &error)`: collects garbage the first
// time that memory runs out, and otherwise raises the error.
void kpar_lua_recover(lua_State *L, int tries, const kpar_error *error);

// The address on the host of the element `position` elements from the first. A freed view is an error.
void *kpar_lua_element(lua_State *L, const kpar_view *view, int64_t position, kpar_access access);

// Pushes a view without memory that has the label of the first argument.
kpar_view *kpar_lua_push_derived(lua_State *L);

// Reads `n` or `{n, m, ...}`, and returns the rank.
int kpar_lua_check_shape(lua_State *L, int index, int64_t *extent);
void kpar_lua_push_integers(lua_State *L, int count, const int64_t *values);
// These need only the view's shape. The slices are all the arguments after the first.
void kpar_lua_check_rank(lua_State *L, const kpar_view *view, int indices);
int64_t kpar_lua_check_index(lua_State *L, int index, const kpar_view *view, int d);
void kpar_lua_check_slices(lua_State *L, const kpar_view *view, kpar_slice *slices);
extern const char kpar_lua_all; // its address is kp.all
// For an __index whose key is a number.
void kpar_lua_refuse_ipairs(lua_State *L);

int kpar_lua_view_clone(lua_State *L);
int kpar_lua_view_sub(lua_State *L);
int kpar_lua_view_from(lua_State *L);
int kpar_lua_view_save(lua_State *L);
int kpar_lua_view_totable(lua_State *L);
int kpar_lua_view_tostring(lua_State *L);
