// Linked lists of structs. A list is a pointer to its first item. Not every C library has <sys/queue.h>.
#pragma once

// For items with only the field `next`. `end` points at the link that ends the list.
#define KPAR_APPEND(end, item) (*(end) = (item), (end) = &(*(end))->next)

// The rest are for items with these links.
#define KPAR_LIST_LINKS(type) type *next, **back // NOLINT(bugprone-macro-parentheses): a type takes none

#define KPAR_LIST_ADD(list, item)                                                                                      \
  do {                                                                                                                 \
    (item)->next = (list);                                                                                             \
    (item)->back = &(list);                                                                                            \
    if (list) (list)->back = &(item)->next;                                                                            \
    (list) = (item);                                                                                                   \
  } while (0)

#define KPAR_LIST_REMOVE(item)                                                                                         \
  do {                                                                                                                 \
    *(item)->back = (item)->next;                                                                                      \
    if ((item)->next) (item)->next->back = (item)->back;                                                               \
  } while (0)
