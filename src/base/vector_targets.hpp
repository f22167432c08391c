// The instruction sets that Highway compiles for. Include it before Highway.
#pragma once

// SVE's vectors have no size, so they cannot be kept in arrays. The others would add nothing.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
