// What the files that build nests share. A node points into Lua values, so each reader below leaves those on the stack,
// and kpar_lua_keep then ties them to the object that holds the node.
#pragma once

#include "core/nest/tree.h"
#include "lua/binding/binding.h"

// The object of a statement.
typedef struct {
  kpar_node node;
  const char *const *options; // of the block that it still lacks; NULL once it is complete
} kpar_statement;

// nest.c. Makes room on the stack for the parts of one object, and returns the `base` above which they will lie.
int kpar_lua_begin(lua_State *L, int max_arguments, const char *what);
// Replaces the values above `base` by a zeroed object that keeps them alive.
void *kpar_lua_keep(lua_State *L, kpar_class kind, size_t size, int base);
// An array of pointers that ends with NULL, for the caller to fill.
void *kpar_lua_push_pointers(lua_State *L, int count);

kpar_site kpar_lua_site(lua_State *L); // of the script's call
// A weak table from a function to the text of its chunk, to which the loader of a named chunk may add.
void kpar_lua_push_chunks(lua_State *L);
const char *kpar_lua_text(lua_State *L, int index, const char *what);
const char *kpar_lua_name(lua_State *L, int index, const char *what);
// These give C text, for a string or a number.
const char *kpar_lua_expression(lua_State *L, int index, const char *what);
const char *kpar_lua_whole_expression(lua_State *L, int index, const char *what);

typedef const char *kpar_lua_reader(lua_State *L, int index, const char *what);
// Applies a reader to a table's item, or to its option, which gives NULL where it is absent.
const char *kpar_lua_read_item(lua_State *L, int table, int position, kpar_lua_reader *read, const char *what);
const char *kpar_lua_read_option(lua_State *L, int table, const char *name, kpar_lua_reader *read);
bool kpar_lua_flag(lua_State *L, int table, const char *name);

// block.c. Gives the node the statements of a string, or of a table with these options.
void kpar_lua_read_block(lua_State *L, int index, kpar_node *node, const char *const *options);
// Gives it the `reduce` and `scan` of a table.
void kpar_lua_read_reducers(lua_State *L, int table, kpar_node *node);
void kpar_lua_seal(lua_State *L, kpar_node *node);
// Replaces the values above `base` by the statement that is made of them. Returns 1, as a Lua function then does.
int kpar_lua_finish(lua_State *L, kpar_node *node, int base);

// Starts the node of a call that takes at most so many arguments, and returns its `base`.
int kpar_lua_begin_node(lua_State *L, kpar_node *node, kpar_node_kind kind, const char *what, int max_arguments);
