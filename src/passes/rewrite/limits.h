// Limits that the rule generator and the matcher share.
#pragma once

enum { MAX_RULE_VARIABLES = 20, MAX_PATTERN_PARTS = 32 };
