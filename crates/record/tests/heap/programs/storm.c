/* Threads pass blocks around, while signal handlers map memory and the main thread forks. */
#include "probe.h"
#include <sys/time.h>
#include <ucontext.h>

enum { THREADS = 8, SLOTS = 64 };
static void *slots[SLOTS];

static void on_signal(int number) {
    munmap(mmap(NULL, number, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), number);
}

static void *work(void *unused) {
    for (int i = 0; i < 20000; i++)
        free(__atomic_exchange_n(&slots[i % SLOTS], malloc(16 + i % SLOTS), __ATOMIC_ACQ_REL));
    return unused;
}

static void coroutine(void) { probe("coroutine", malloc(33)); }

int main(void) {
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigaction(SIGALRM, &action, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) CHECK(pthread_create(&threads[i], NULL, work, NULL) == 0);
    for (int i = 0; i < 10; i++) {
        pid_t child = fork();
        if (child == 0) {
            KEEP(malloc(10));
            _exit(0);
        }
        wait_for(child);
    }
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    for (int i = 0; i < SLOTS; i++) {
        char name[16];
        snprintf(name, sizeof name, "slot%d", i);
        probe(name, slots[i]);
    }

    /* A hand-made stack, with nothing readable above it. */
    enum { SIZE = 1 << 16 };
    char *stack = mmap(NULL, 2 * SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(stack, SIZE, PROT_READ | PROT_WRITE);
    static ucontext_t back, context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = SIZE};
    context.uc_link = &back;
    makecontext(&context, coroutine, 0);
    swapcontext(&back, &context);
}
