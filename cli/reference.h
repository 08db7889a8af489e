/* The man page and the shells' completions, printed from the tables that the parser reads. */
#pragma once

void reference_print_man(void);
void reference_print_bash(void);
void reference_print_zsh(void);
