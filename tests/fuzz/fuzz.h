/* What the libFuzzer targets share. scripts/fuzz runs them. */
#pragma once

#include <assert.h>
#include <stdint.h>

#include "shared/json/json.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Enters a new folder under $TMPDIR, which becomes $HOME and holds an empty "workspace". */
void fuzz_enter_scratch(void);

void fuzz_write_file(const char *path, const void *bytes, size_t size);

/* The input as a string, which ends at its first NUL. */
char *fuzz_text(const uint8_t *data, size_t size);

/* VALUE prints as one line of valid JSON, which parses to what prints the same. */
void fuzz_check_round_trip(const cJSON *value);
