// The program that "make demo" probes.
#include <stdio.h>

int counter = 41;

int main(void)
{
	printf("counter is %d\n", counter);
	return 0;
}
