/* One block of each kind. */
#include "probe.h"
#include <alloca.h>
#include <malloc.h>
#include <sys/shm.h>

static __thread long local[4];

FRAME static void *inner(size_t size) { void *p = malloc(size); KEEP(p); return p; }
/* alloca makes this frame's size depend on the frame pointer. */
FRAME static void *middle(size_t size) { KEEP(alloca(size)); void *p = inner(size); KEEP(p); return p; }
FRAME static void *outer(size_t size) { char room[9000]; KEEP(room); void *p = middle(size); KEEP(p); return p; }
FRAME static void *first_user(void) { void *p = malloc(40); KEEP(p); return p; }
FRAME static void *second_user(void) { void *p = malloc(36); KEEP(p); return p; }

/* These two reach `inner` at the same stack depth. */
FRAME static void *left(void) { void *p = inner(20); KEEP(p); return p; }
FRAME static void *right(void) { void *p = inner(21); KEEP(p); return p; }

FRAME static void counted(void) {
    void *blocks[3];
    volatile int count = 3;
    for (int round = 0; round < count + 1; round++) {
        for (int i = 0; i < count; i++) KEEP(blocks[i] = malloc(100));
        if (round == 0) probe("counted", blocks[0]);
        for (int i = 0; i < count; i++) free(blocks[i]);
    }
}

static void *thread(void *unused) {
    probe("thread_stack", &unused);
    probe("thread_local", &local[1]);
    pthread_exit(NULL);
}

int main(void) {
    char *p = outer(24);
    probe("wrapped", p + 23);
    probe("past_the_end", p + 24);
    probe("calloc", calloc(3, 50));
    probe("realloc", (p = realloc(p, 100000)) + 99999);
    probe("reallocarray", reallocarray(p, 7, 30));
    probe("aligned_alloc", aligned_alloc(64, 192));
    probe("memalign", (char *)memalign(4096, 4096) + 4095);
    probe("valloc", valloc(10));
    CHECK(posix_memalign((void **)&p, 128, 300) == 0);
    probe("posix_memalign", p);
    probe("strdup", strdup("eleven long"));

    probe("first_use", p = first_user());
    unsigned long freed = (unsigned long)p;
    free(p);
    probe("freed", freed);
    probe("second_use", second_user());
    counted();
    for (volatile int i = 0; i < 9; i++) {
        p = i % 3 ? left() : right();
        if (i == 6 || i == 7) probe(i % 3 ? "left" : "right", p);
    }

    size_t page = getpagesize();
    p = mmap(NULL, 3 * page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    probe("mmap", p + page);
    munmap(p + page, page);
    probe("hole", p + page);
    probe("rest", p + 2 * page);
    probe("mremap", (char *)mremap(p, page, 64 * page, MREMAP_MAYMOVE) + 63 * page);
    probe("shared", mmap(NULL, 500, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
    int segment = shmget(IPC_PRIVATE, 700, 0600);
    p = shmat(segment, NULL, 0);
    shmctl(segment, IPC_RMID, NULL);
    probe("shmat", p);
    shmdt(p);
    probe("detached", p);

    pthread_t other;
    CHECK(pthread_create(&other, NULL, thread, NULL) == 0 && pthread_join(other, NULL) == 0);
    probe("main_stack", &other);
    probe("main_local", &local[1]);
}
