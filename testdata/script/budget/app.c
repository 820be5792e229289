// Makes calls that a pause parts from their returns. It tells by its own code whether probes are in.
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

// A call's id, which it also returns.
enum { ABANDONED = 1, ACROSS, BEFORE, HOT, DURING, SLOW, AFTER };

extern const char __start_probed[], __stop_probed[];
static char original[4096];

static int probed(void) { return memcmp(original, __start_probed, __stop_probed - __start_probed) != 0; }

#define PROBED __attribute__((noipa, section("probed")))

PROBED void begin(int id, int slot) {}
PROBED void end(int id, int slot) {}

// Calls that overlap have different slots.
PROBED int step(int id, int slot, void (*body)(void))
{
	begin(id, slot);
	body();
	end(id, slot);
	return id;
}

static void nothing(void) {}
static void end_thread(void) { syscall(SYS_exit, 0); }

static void *abandon(void *unused)
{
	step(ABANDONED, 0, end_thread);
	return unused;
}

static void until_out(void)
{
	while (probed())
		for (int i = 0; i < 100; i++)
			step(HOT, 3, nothing);
}

static void until_told(void)
{
	while (!poll(&(struct pollfd){0, POLLIN}, 1, 20))
		step(SLOW, 3, nothing);
}

// These three have one frame, so DURING's return would find BEFORE's entry.
static void three_calls(void)
{
	int before = step(BEFORE, 2, until_out), during = step(DURING, 2, until_told), after = step(AFTER, 2, nothing);
	printf("returned %d %d %d\n", before, during, after);
}

int main(void)
{
	memcpy(original, __start_probed, __stop_probed - __start_probed);
	setbuf(stdout, NULL);
	puts("ready");
	getchar();
	pthread_t thread;
	pthread_create(&thread, NULL, abandon, NULL);
	pthread_join(thread, NULL);
	return step(ACROSS, 1, three_calls) != ACROSS;
}
