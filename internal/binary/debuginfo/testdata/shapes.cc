// Types and functions whose DWARF differs between compilers and formats.

#define KEEP __attribute__((noinline))

namespace geo {
enum class Kind : signed char { Flat = -1, Round = 2 };
struct Bits { unsigned low : 3; int mid : 7; unsigned long long wide : 40; };
struct Base { int id; };
struct Shape : virtual Base {
	static int count;
	short grid[2][3][4];
	union { int whole; char bytes[4]; };
	const char *const name = "shape";
	int (*callback)(int, ...);
	KEEP int area(int scale) const;
};
struct Owner { int *p; ~Owner(); };
struct Plain { int *p; Plain(const Plain &) = default; };
struct Hidden;
int Shape::count = 3;
int Shape::area(int scale) const { return scale * count + id; }
Owner::~Owner() { p = nullptr; }
template <class T> KEEP T twice(T x) { return x + x; }
} // namespace geo

geo::Shape shape;
geo::Bits bits;
geo::Kind kind = geo::Kind::Flat;
geo::Owner owner;
geo::Plain *plain;
geo::Hidden *hidden;
thread_local int before = 1, per_thread = 7;
volatile long sink;
long elsewhere(long);

#include "shared.h"

KEEP int call_plain(geo::Plain p) { return *p.p; }

int main(int argc, char **)
{
	sink = shared(argc) + shape.area(argc) + geo::twice(argc) + geo::twice<long>(sink) + elsewhere(argc);
	return per_thread + before + bits.mid + int(kind) + !hidden + (plain ? call_plain(*plain) : 0);
}
