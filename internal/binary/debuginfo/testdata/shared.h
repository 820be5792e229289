extern volatile long sink;

static inline __attribute__((always_inline)) long shared(long n)
{
	sink = n;
	return n + sink;
}
