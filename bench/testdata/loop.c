// Usage: loop FUNCTION CALLS THREADS FILE
// Calls a function from each thread, and writes the nanoseconds that it took to FILE.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

volatile long sink;

__attribute__((noipa)) long leaf(long a) { return a; }

// endbr64, which the kernel single-steps, and then a push, which it emulates.
__attribute__((noipa)) long movable(long a, long b) { return leaf(a) + b; }

// Starts with the push.
__attribute__((noipa, nocf_check)) long emulated(long a, long b) { return leaf(a) + b; }

// Starts with a store, which a probe cannot move past.
__attribute__((noipa, nocf_check)) long stepped(long a, long b)
{
	sink = a;
	return b;
}

// Starts with the push, and has its two values in memory.
__attribute__((noipa, nocf_check)) long pointed(const long *pair) { return leaf(pair[0]) + pair[1]; }

// Stores a stack canary before its first call.
__attribute__((noipa, optimize("stack-protector-all"))) long guarded(long a, long b) { return leaf(a) + 1; }

// Has a value in a vector register.
__attribute__((noipa, nocf_check)) long floating(long a, double b) { return leaf(a) + b; }

static long calls, pair[2] = {41, 7};

static void *loop(void *name)
{
	if (!strcmp(name, "floating")) {
		for (long i = 0; i < calls; i++)
			floating(i, 0.5);
		return NULL;
	}
	int which = !strcmp(name, "movable") ? 0 : !strcmp(name, "emulated") ? 1 : !strcmp(name, "stepped") ? 2 : !strcmp(name, "guarded") ? 3 : 4;
	for (long i = 0; i < calls; i++)
		which == 0 ? movable(i, 7) : which == 1 ? emulated(i, 7) : which == 2 ? stepped(i, 7) : which == 3 ? guarded(i, 7) : pointed(pair);
	return NULL;
}

static long now(void)
{
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1000000000 + t.tv_nsec;
}

int main(int argc, char **argv)
{
	int count = atoi(argv[3]);
	pthread_t threads[count];
	calls = atol(argv[2]);
	long start = now();
	for (int i = 1; i < count; i++)
		pthread_create(&threads[i], NULL, loop, argv[1]);
	loop(argv[1]);
	for (int i = 1; i < count; i++)
		pthread_join(threads[i], NULL);
	long took = now() - start;
	return fprintf(fopen(argv[4], "w"), "%ld", took) < 0;
}
