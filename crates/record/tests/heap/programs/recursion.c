/* Allocates in recursions, where nearly every block has a call stack of its own. */
#include "probe.h"

static void *last;

FRAME static void build(int depth) {
    if (depth == 0) {
        KEEP(last = malloc(24));
        return;
    }
    build(depth - 1);
    KEEP(1);
    build(depth - 1);
    KEEP(2);
}

/* These two reach `build` at the same stack depth. */
FRAME static void first(void) { build(16); KEEP(3); }
FRAME static void second(void) { build(16); KEEP(4); }

FRAME static void *make(void) { void *p = malloc(40); KEEP(p); return p; }

/* At its end it jumps to `make`, and so leaves no frame but those of its calls of itself. */
FRAME static void *descend(int depth) {
    if (depth == 0) return make();
    void *leaf = descend(depth - 1);
    KEEP(leaf);
    return leaf;
}

/* Each of its frames lies on another page. */
FRAME static void walk(int depth) {
    char path[4096];
    KEEP(path);
    if (depth > 0) walk(depth - 1);
    else last = malloc(56);
    KEEP(last);
}

int main(void) {
    first();
    probe("first", last);
    second();
    probe("second", last);
    volatile int depth = 20;
    probe("tail_call", descend(depth));
    walk(depth);
    probe("large_frames", last);
}
