// Text files as editors and shells save them: UTF-8 or UTF-16, perhaps with a byte-order mark.
#pragma once

#include "base/file.h"

// Opens the file; or, where it is marked as UTF-16, a copy of it in UTF-8.
MUST_CHECK Status utf8_open(Arena *arena, const char *path, const File **file);
// The whole text, terminated and without its mark.
MUST_CHECK Status utf8_load(Arena *arena, const char *path, String *text);
// Of the byte-order mark that a text in UTF-8 starts with; else 0.
size_t utf8_mark_size(String text);
