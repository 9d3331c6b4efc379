/* Builds trees, so that nearly every node has a call stack of its own. */
#include "probe.h"

static void *last;

/* The large frames put a tree's stack on several pages. */
FRAME static void build(int depth) {
    char room[600];
    KEEP(room);
    KEEP(last = malloc(24));
    if (depth == 0) return;
    build(depth - 1);
    KEEP(1);
    build(depth - 1);
    KEEP(2);
}

/* These two reach `build` at the same stack depth. */
FRAME static void first(void) { build(14); KEEP(3); }
FRAME static void second(void) { build(14); KEEP(4); }

FRAME static void *make(void) { void *p = malloc(40); KEEP(p); return p; }

/* At its end it jumps to `make`, and so leaves no frame but those of its calls of itself. */
FRAME static void *descend(int depth) {
    if (depth == 0) return make();
    long kept[8];
    for (int i = 0; i < 8; i++) KEEP(kept[i] = depth * i);
    void *leaf = descend(depth - 1);
    __asm__ volatile("" : : "m"(kept) : "memory");
    return leaf;
}

int main(void) {
    first();
    probe("first", last);
    second();
    probe("second", last);
    volatile int depth = 3;
    probe("leaf", descend(depth));
}
