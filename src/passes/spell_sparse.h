// The part of spell.h that deals with sparse and ragged tensors.
#pragma once

#include "ops/build.h"

// Fills in a value for each result. False, with nothing built, for an op that stays.
bool spell_sparse_op(Builder *b, const Op *op, Value **results);
