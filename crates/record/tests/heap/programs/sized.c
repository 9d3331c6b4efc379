/* A frame of variable size allocates twice from the same depth. The second time it is larger, and
 * its buffer still holds the first one's return address. */
#include "probe.h"
#include <alloca.h>
#include <ucontext.h>

enum { STACK = 1 << 18, FAR = 1 << 16 };

static char *last, *bottom;
static long room = 16;

FRAME static void sized(long size) {
    KEEP(bottom = alloca(size));
    KEEP(last = malloc(24));
}

FRAME static void deep(void) { char gap[FAR + FAR / 2]; KEEP(gap); sized(16); KEEP(1); }
FRAME static void shallow(void) { sized(room); KEEP(2); }

static void (*volatile job)(void);
FRAME static void enter(void) { job(); KEEP(3); }

static void run(void (*next)(void), char *stack, long size) {
    static ucontext_t outside, inside;
    job = next;
    CHECK(getcontext(&inside) == 0);
    inside.uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
    inside.uc_link = &outside;
    makecontext(&inside, enter, 0);
    CHECK(swapcontext(&outside, &inside) == 0);
}

/* With an argument, the second stack ends sooner than the first. */
int main(int count, char **arguments) {
    int access = PROT_READ | PROT_WRITE;
    char *stack = mmap(0, STACK, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), *first;
    long cut = count > 1 ? FAR : 0;
    for (int round = 0; round < 2; round++) {
        CHECK(mprotect(stack, STACK, access) == 0);
        /* A busy thread makes a shortcut only now and then. */
        for (int again = 0; again < 100; again++) run(deep, stack, STACK);
        first = bottom;
        CHECK(mprotect(stack + STACK - cut, cut, PROT_NONE) == 0);
        run(shallow, stack, STACK - cut);
        room += bottom - first;
    }
    CHECK(bottom == first);
    probe("shallow", last);
}
