// Parameters and locals of many shapes, for gdb and goprobe to read.
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define KEEP __attribute__((noinline))

enum colour { RED, GREEN = 5, BLUE = -2 };
struct pair { long first, second; };
struct small { short a; char b; int c; };
struct big { long v[3]; const char *name; double ratio; };
struct bits { unsigned low : 3; int mid : 7; uint64_t wide : 40; bool flag : 1; };
struct nested { struct pair pair; union { int i; unsigned u; }; short grid[2][3]; enum colour colour; };

volatile long sink;
void use(const void *p);
long other_unit(long n, int k);

KEEP long scalars(signed char c, unsigned short s, int i, long l, bool b, enum colour e)
{
	long sum = c + s;
	sink = sum;
	sum += i * l;
	sink = sum;
	return sum + b + e;
}

KEEP long many(int a, int b, int c, int d, int e, int f, int g, long h, char i, unsigned j)
{
	long sum = other_unit(a + b + c, d + e + f);
	sink = sum;
	sum += other_unit(g + h, i + j);
	return sum;
}

KEEP long pairs(struct pair p, struct small s, int after)
{
	long difference = p.first - p.second;
	sink = difference;
	use(0);
	return difference + s.a + s.b + s.c + after;
}

KEEP long by_value(int before, struct big b, long after)
{
	use(b.name);
	sink = before;
	return b.v[0] + b.v[2] + after;
}

KEEP int address_taken(int n, struct pair p, const char *text)
{
	struct bits bits = {5, -9, 0x123456789a, true};
	use(&n);
	use(&p);
	use(&bits);
	return n + (int)strlen(text);
}

KEEP int floats(double d, int n, float f)
{
	double product = d * f;
	use(&product);
	sink = n;
	return (int)product;
}

KEEP long aggregates(const struct nested *in, unsigned long mask)
{
	struct nested copy = *in;
	static int calls;
	calls++;
	use(&copy);
	sink = mask & calls;
	return copy.grid[1][2];
}

KEEP long variable_length(int n, long fill)
{
	long values[n];
	for (int i = 0; i < n; i++)
		values[i] = fill + i;
	use(values);
	return values[n - 1];
}

KEEP long aligned(long n, int a, int b, int c, int d, int e, int stacked)
{
	_Alignas(64) struct pair p = {n, a + b + c + d + e};
	use(&p);
	sink = stacked;
	return p.first;
}

KEEP long quick_path(long n, const char *text)
{
	if (n < 0)
		return 0;
	struct pair p = {n, n * 3};
	use(&p);
	use(text);
	return p.second + n;
}

KEEP long in_register(register long a, register int b)
{
	use(0);
	sink = a;
	return a * b;
}

KEEP static long cloned(const struct pair *p, int constant, long unused)
{
	sink = p->first + constant;
	return p->second * constant;
}

static inline long inlined(long x, int scale)
{
	long scaled = x * scale;
	sink = scaled;
	long next = scaled + 7;
	sink = x;
	return other_unit(x, scale) + (next - scaled);
}

KEEP long computed(int n, unsigned u, long l)
{
	int negative = -n;
	unsigned shifted = u >> 3;
	long widened = n;
	int remainder = n % 7;
	long larger = l > n ? l : n;
	unsigned char narrow = u;
	bool less = u < 100;
	sink = 1;
	sink = n;
	sink = u;
	sink = l;
	return 0;
}

int main(int argc, char **argv)
{
	struct nested n = {{1, -2}, {.i = -3}, {{1, 2, 3}, {4, 5, -6}}, BLUE};
	for (int i = argc; i < argc + 2; i++) {
		struct pair p = {i * 100, -i};
		use(&p);
		sink = scalars(-i, 65000 + i, -70000 * i, i << 20, i & 1, i & 1 ? GREEN : BLUE);
		sink = many(i, i + 1, i + 2, i + 3, i + 4, i + 5, -i, i * 1000, 'a' + i, 4000000000u + i);
		sink = pairs(p, (struct small){-i, 'x', i * 9}, i + 40);
		sink = by_value(i, (struct big){{i, 8, -9}, "big", 0.5}, -i);
		sink = address_taken(i + 10, p, i & 1 ? "odd" : "even");
		sink = floats(1.5 * i, i, 2.0f);
		sink = aggregates(&n, 0xf0f0f0f0ul + i);
		sink = variable_length(i + 1, i * 50);
		sink = aligned(i, i * 2, i * 3, i * 4, i * 5, i * 6, i * 7);
		sink = quick_path(i * 3 - 4, argv[0]);
		sink = in_register(i * 11, -i);
		sink = cloned(&p, 12, i);
		sink = inlined(i, 3) + inlined(sink, i);
		sink = computed(-20 * i, 4000000000u + i, -30);
	}
	return 0;
}
