// For callers whose graph gains signatures after it has run: they load it again, and keep its
// state.
#pragma once

#include "formats/format.h"

// Loads whatever format_read() takes.
MUST_CHECK Status model_load_source(const Source *source, rn_model **model);
// Copies all that `from` has written, by name, into a session of another model. Faults unwind.
void session_adopt_state(rn_session *session, const rn_session *from);
