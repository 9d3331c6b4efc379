// Builds and frees binary trees by recursion, and so does little but allocate.
#include <stdio.h>
#include <stdlib.h>

struct node {
    struct node *left, *right;
};

static struct node *build(int depth) {
    struct node *node = malloc(sizeof *node);
    node->left = depth > 0 ? build(depth - 1) : NULL;
    node->right = depth > 0 ? build(depth - 1) : NULL;
    return node;
}

static long release(struct node *node) {
    long count = node->left ? 1 + release(node->left) + release(node->right) : 1;
    free(node);
    return count;
}

int main(void) {
    long nodes = 0;
    for (int depth = 4; depth <= 16; depth += 4)
        for (long left = 1L << (23 - depth); left > 0; left--) nodes += release(build(depth));
    printf("%ld\n", nodes);
}
