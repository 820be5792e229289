// Calls into many parts of the C library, the same way on every run.
#define _GNU_SOURCE
#include <fnmatch.h>
#include <getopt.h>
#include <regex.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <wchar.h>

static int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

int main(void)
{
	char *text;
	int numbers[] = {5, -3, 9, 1, 7}, n;
	double d;
	asprintf(&text, "%d %s %.3f %#lx", -42, "text", 2.5, 0xfeedul);
	sscanf(text, "%d %*s %lf", &n, &d);
	qsort(numbers, 5, sizeof *numbers, compare);

	regex_t pattern;
	regmatch_t match[2];
	regcomp(&pattern, "^-([0-9]+) t(e|x)*t", REG_EXTENDED);
	regexec(&pattern, text, 2, match, 0);
	regfree(&pattern);
	fnmatch("*text*", text, 0);

	void *tree = NULL;
	for (int i = 0; i < 5; i++)
		tsearch(&numbers[i], &tree, compare);

	char buffer[64];
	wchar_t wide[16];
	time_t when = 1000000000;
	setenv("TZ", "CET-1CEST", 1);
	strftime(buffer, sizeof buffer, "%a %F %T %Z", localtime(&when));
	mbstowcs(wide, "wide", 16);
	getopt(3, (char *[]){"app", "-n", "3", NULL}, "n:");

	FILE *f = fmemopen(buffer, sizeof buffer, "w+");
	fputs("123 line\n", f);
	rewind(f);
	size_t size = 0;
	char *line = NULL;
	getline(&line, &size, f);
	fclose(f);
	text = realloc(text, 4000);
	free(text);
	return strtol(line, NULL, 10) != 123;
}
