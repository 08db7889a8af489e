#pragma once

/*
 * Gives the new file TO_FD the extended attributes of the file at FROM, which it is to replace.
 * That includes having no ACL, whatever the folder passes on. Those named security.* are left out:
 * the system sets them itself, and they may vouch for the old content.
 */
int xattrs_hand_over(const char *from, int to_fd);
