/* A deep recursion leaves its return addresses on the stack. A shallow one then allocates from the
 * same depth, below a buffer that still holds them. */
#include "probe.h"
#include <alloca.h>

static void *last;
static char *bottom;

FRAME static void descend(int depth) {
    if (depth > 0) descend(depth - 1);
    else last = malloc(24), bottom = __builtin_frame_address(0);
    KEEP(last);
}

FRAME static void deep(int depth) { descend(depth); KEEP(1); }
FRAME static void shallow(int room) { KEEP(alloca(room)); descend(3); KEEP(2); }

int main(int count, char **arguments) {
    void (*volatile jobs[])(int) = {deep, shallow};
    int values[] = {atoi(arguments[1]), 0};
    char *bottoms[2];
    for (int round = 0; round < 2; round++) {
        /* One call starts both, so their stacks agree further up. */
        for (volatile int job = 0; job < 2; job++) {
            jobs[job](values[job]);
            bottoms[job] = bottom;
        }
        values[1] += bottoms[1] - bottoms[0];
    }
    CHECK(bottoms[0] == bottoms[1]);
    probe("shallow", last);
}
