// What the command line needs of rn_export_c() beyond runnel.h.
#pragma once

#include "base/status.h"

// Fails where the name or the target is wrong for any model.
MUST_CHECK Status export_c_check(const rn_c_export *request, const rn_options *options);
