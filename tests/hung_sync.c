// A library to preload into a node. While the file that HUNG_SYNC names exists, no sync of that node returns.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

static int when_released(const char *name, int descriptor) {
    const struct timespec pause = {.tv_nsec = 10 * 1000 * 1000};
    struct stat flag;
    while (stat(getenv("HUNG_SYNC"), &flag) == 0) {
        nanosleep(&pause, NULL);
    }
    int (*real)(int) = dlsym(RTLD_NEXT, name);
    return real(descriptor);
}

int fsync(int descriptor) { return when_released("fsync", descriptor); }

int fdatasync(int descriptor) { return when_released("fdatasync", descriptor); }
