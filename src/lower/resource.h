// Resources are names. A handle only carries one to the lowerings that use it, and is then dead.
#pragma once

#include "ops/build.h"

// handle() {name}
Value *build_handle(Builder *b, String name);
// The handle that a source op such as tf.VarHandleOp defines: its `shared_name`, or else its label.
Value *build_handle_of(Builder *b, const Op *op);
// Terminated. Fails where the resource is chosen at run time.
String resource_name(Builder *b, Value *handle);

// The variable behind a handle, which an `rn.global` must declare.
Value *build_resource_read(Builder *b, Value *handle);
void build_resource_write(Builder *b, Value *handle, Value *value);
