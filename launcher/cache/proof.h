/*
 * Whether an entry came through a power cut. Nothing waits for the disk: syncfs would also wait for
 * every other program's writes, and an fsync of each file takes many seconds. Within the boot that
 * made an entry, the kernel shows it whole. The first use in a later boot reads what reached the
 * disk, and compares that with a checksum, once.
 */
#pragma once

#include <stdbool.h>

/* For an entry whose files are complete. */
int proof_write(int entry_fd);

bool proof_holds(int entry_fd);
