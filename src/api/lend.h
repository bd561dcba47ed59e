// Keeping an output past the next call without copying it.
#pragma once

#include "plan/heap.h"
#include "runnel.h"

// Makes the data of a numeric output of the last call the caller's own, to read and write until
// loan_return(), which may come after the session's end. NULL where it must be copied instead.
Loan *session_lend_output(rn_session *session, const rn_signature *signature, size_t output);
