// Preloaded, this leaves a free page above all other free space. The kernel puts
// its page for single steps there, and so every later mapping lands where it does
// under gdb, which has no such page.
#include <sys/mman.h>

__attribute__((constructor)) static void leave_gap(void)
{
	void *gap = mmap(0, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	mmap(0, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	munmap(gap, 1);
}
