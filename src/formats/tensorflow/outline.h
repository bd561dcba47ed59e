// Reading a model's message without its weights.
#pragma once

#include "base/file.h"
#include "proto/message.h"

// Reads the file, which holds one such message. Each large `tensor_content` stays where it is, and
// becomes `content_offset` and `content_size`. Large fields that we have no use for are left out.
MUST_CHECK Status outline_read(Arena *arena, const File *file,
                               const ProtobufCMessageDescriptor *descriptor, String *bytes);
