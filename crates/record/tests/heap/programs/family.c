/* Forks, vforks and execs. */
#include "probe.h"

int main(int count, char **arguments) {
    if (count > 1) {
        probe("after_exec", strtoul(arguments[1], NULL, 10));
        probe("grandchild", malloc(77));
        return 0;
    }
    /* Far from where the next program's own first blocks could be. */
    for (int i = 0; i < 1000; i++) KEEP(malloc(1000));
    char *kept = malloc(50), *dropped = malloc(60), address[32];
    snprintf(address, sizeof address, "%lu", (unsigned long)kept);
    probe("before_fork", kept);
    pid_t child = fork();
    if (child == 0) {
        notice("fork", "-", getppid());
        probe("inherited", kept);
        unsigned long freed = (unsigned long)dropped;
        free(dropped);
        probe("freed_in_child", freed);
        if (vfork() == 0) _exit(0);
        probe("own", malloc(70));
        notice("exec", "-", 0);
        execl("/proc/self/exe", arguments[0], address, NULL);
        _exit(1);
    }
    wait_for(child);
    probe("live_in_parent", dropped);
}
