// Pictures and sounds as inputs.
#pragma once

#include "cli/cli.h"

bool path_is_picture(const char *path);
// Decodes a picture or a WAV file to suit the input, as a batch of one where the input has a batch
// axis. A string input gets the file's bytes. `*noted` keeps a note from being repeated.
MUST_CHECK Status media_read(Invocation *call, Arena *arena, const rn_tensor_info *info,
                             const char *path, Tensor *tensor, bool *noted);
