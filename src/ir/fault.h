// The fault that stays with a function as ENTRY_FAULT.
#pragma once

#include "ir/entry.h"

// The fault with its code and message, or OK if the function has none.
MUST_CHECK Status entry_fault(const Op *function);
