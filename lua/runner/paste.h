// Bracketed paste for the REPL's line editor.
#pragma once

#include <histedit.h>

void kpar_paste_start(EditLine *line);
// Call it after each line, however that ended: code that reads the terminal must not get the marks.
void kpar_paste_pause(void);
