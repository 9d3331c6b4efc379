/* Lets a program stand in for the sampler: `probe` prints a sample of an address, taken now. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* Keeps a function, and its call to the allocator, out of the optimiser's reach. */
#define FRAME __attribute__((noinline))
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")
#define CHECK(condition) ((condition) ? (void)0 : _exit(__LINE__ % 200 + 1))

static inline unsigned long long now(void) {
    struct timespec time;
    usleep(20);
    clock_gettime(CLOCK_MONOTONIC_RAW, &time);
    usleep(20);
    return time.tv_sec * 1000000000ull + time.tv_nsec;
}

/* Prints one of the kernel's records: sample, fork, exec or exit. */
static inline void notice(const char *kind, const char *name, unsigned long value) {
    char line[128];
    int length = snprintf(line, sizeof line, "%s %s %d %llu %lu\n", kind, name, getpid(), now(), value);
    CHECK(write(1, line, length) == length);
}

#define probe(name, address) notice("sample", name, (unsigned long)(address))

/* Waits until the test sends a byte or closes the pipe. */
static inline void pause_for_test(void) {
    char byte;
    notice("pause", "-", 0);
    CHECK(read(0, &byte, 1) >= 0);
}

static inline void wait_for(pid_t child) {
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}
