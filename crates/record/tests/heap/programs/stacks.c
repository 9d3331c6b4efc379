/* One call allocates twice with the same stack pointer. The first time its stack goes on into the
 * next page. The second time the stack ends there, and that page has been unmapped. */
#include "probe.h"
#include <ucontext.h>

static char *frame;

FRAME static void allocate(void) {
    char local;
    frame = &local;
    KEEP(malloc(33));
    KEEP(&local);
}

FRAME static void outer(void) {
    char room[2048];
    allocate();
    KEEP(room);
}

/* Returns how far below `top` the frame of `allocate` was. */
static long run(void (*function)(void), char *bottom, char *top) {
    static ucontext_t back, context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = bottom, .ss_size = top - bottom};
    context.uc_link = &back;
    makecontext(&context, function, 0);
    swapcontext(&back, &context);
    return top - frame;
}

int main(void) {
    enum { SIZE = 1 << 16 };
    char *bottom = mmap(NULL, 3 * SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *top = bottom + 2 * SIZE;
    long extra = run(outer, bottom, bottom + SIZE) - run(allocate, bottom, bottom + SIZE);
    run(outer, bottom, top + extra);
    char *first = frame;
    munmap(top, SIZE);
    run(allocate, bottom, top);
    CHECK(frame == first);
}
