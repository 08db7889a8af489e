/* The host may have mounted a folder in several places, none of them through a link. */
#pragma once

/* Visits a real PATH, and each other place where all or part of it shows. */
int mirrors_each(const char *path, void (*visit)(const char *mirror, void *context), void *context);
