/* As a library, replaces `operator new`. As a C program, checks that the library gets its own. */
#include <dlfcn.h>
#include <stdlib.h>

#ifdef __cplusplus
static int calls;
void *operator new(size_t size) { return calls++, malloc(size); }
extern "C" int count_calls() {
    int *volatile number = new int;
    return number ? calls : 0;
}
#else
int main(int count, char **arguments) {
    for (int i = 1; i < count; i++) {
        int (*count_calls)(void) = dlsym(dlopen(arguments[i], RTLD_NOW), "count_calls");
        if (count_calls() != 1) return 1;
    }
}
#endif
