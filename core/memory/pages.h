// Large blocks of host memory, straight from the system. They start zeroed and untouched, so each page is placed near
// the thread that first writes it.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Addresses only, or NULL.
void *kpar_pages_map(size_t bytes);
void kpar_pages_unmap(void *pages, size_t bytes);

// Touching a page for the first time costs more than a simple kernel's work on it. So a few used blocks, of at most
// 128 MiB in all, can be set aside in place of being unmapped. Taking one gives it as it was left, or NULL.
void kpar_pages_set_aside(void *pages, size_t bytes);
void *kpar_pages_take_spare(size_t bytes);
void kpar_pages_drop_spares(void);

// The system grants more than it has, and kills the process that touches it. So a block is claimed before it is used,
// which fails if the claims would add up to more than this process may ever use.
bool kpar_pages_claim(size_t bytes);
void kpar_pages_unclaim(size_t bytes);
