// What the command line needs of rn_convert() beyond runnel.h.
#pragma once

#include "base/status.h"

// Fails where the request is wrong for any model.
MUST_CHECK Status conversion_check(const rn_conversion *conversion, bool has_calibration);
