#include "shared.h"

namespace geo {
struct Hidden { long secret[3]; };
} // namespace geo

geo::Hidden definition;

__attribute__((noinline)) long elsewhere(long n) { return shared(n) + definition.secret[n]++; }
