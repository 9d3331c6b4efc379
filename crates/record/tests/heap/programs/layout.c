/* Prints what tracking must not change: where blocks lie, errno and the free descriptors. */
#include "probe.h"
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>

static long offsets[64];
static int count;
static char *base;

static void allocate(size_t size) {
    errno = 77;
    offsets[count++] = (char *)malloc(size) - base;
    CHECK(errno == 77);
}

static void *thread(void *unused) {
    /* A thread's arena is aligned, so the offset within a megabyte is repeatable. */
    offsets[count++] = (long)malloc(24) & 0xfffff;
    return unused;
}

int main(void) {
    CHECK(dlerror() == NULL);
    base = malloc(1);
    offsets[count++] = (long)base & 0xfff;
    for (size_t size = 8; size < 30000; size *= 3) {
        pthread_t other;
        allocate(size);
        CHECK(pthread_create(&other, NULL, thread, NULL) == 0 && pthread_join(other, NULL) == 0);
        allocate(size + 1);
    }
    offsets[count++] = open("/dev/null", O_RDONLY);
    for (int i = 0; i < count; i++) printf("%ld ", offsets[i]);
}
