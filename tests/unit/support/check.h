// cmocka, and what its tests need to call the library.
#pragma once

#include "base/status.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

// Fails the test with the fault's message.
void assert_ok(Status status);
