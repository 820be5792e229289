// A second unit, so that calls cross units and dwz has something to share.
struct pair { long first, second; };

extern volatile long sink;

__attribute__((noinline)) void use(const void *p)
{
	__asm__ volatile("" : : "r"(p) : "memory");
}

long other_unit(long n, int k)
{
	struct pair p = {n, k};
	use(&p);
	sink = k;
	return p.first + p.second;
}
