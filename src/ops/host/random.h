// What random ops and their lowerings agree on.
#pragma once

// TensorFlow sets this many Philox blocks aside for each element that a stateful op draws.
enum { RANDOM_BLOCKS_PER_ELEMENT = 256 };
