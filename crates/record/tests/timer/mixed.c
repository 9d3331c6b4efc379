/* Runs for ever, in the C library, the vdso, a switch with fall-through and a linked list. */
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

struct node { long value; struct node *next; };

static __thread volatile long per_thread[8];
static volatile long totals[8];

static int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

__attribute__((noinline)) static void tally(int n) {
    switch (n & 7) {
    case 0: totals[0] = n; /* fall through */
    case 1: totals[1] = n; /* fall through */
    case 2: per_thread[n >> 3 & 7] = n; /* fall through */
    case 3: totals[3] = n; break;
    case 4: totals[4] = n; /* fall through */
    case 5: per_thread[5] = n; /* fall through */
    case 6: totals[6] = n;
    }
}

int main(void) {
    for (;;) {
        int numbers[100];
        struct node *list = NULL;
        for (int i = 0; i < 100; i++) {
            struct node *node = malloc(sizeof *node + i);
            *node = (struct node){numbers[i] = rand() % 1000, list};
            list = node;
            for (int j = 0; j < 8; j++) tally(numbers[i] + j);
        }
        qsort(numbers, 100, sizeof *numbers, compare);
        for (struct node *next; list; list = next) next = list->next, free(list);

        char text[100];
        struct timespec now;
        regex_t pattern;
        clock_gettime(CLOCK_MONOTONIC, &now);
        snprintf(text, sizeof text, "%g and %ld", numbers[50] / 7.0, now.tv_nsec);
        regcomp(&pattern, "[0-9.]+ (and|or) [0-9]*", REG_EXTENDED);
        totals[7] = regexec(&pattern, text, 0, NULL, 0) + strlen(text) + (long)strtod(text, NULL);
        regfree(&pattern);
    }
}
