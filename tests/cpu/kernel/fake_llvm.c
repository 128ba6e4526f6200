/* Passes for a new LLVM. Loading it writes the process's number to the file "loaded", hangs for as long as
 * there is a file "hang", and then aborts or exits if there is a file of that name. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

__attribute__((constructor)) static void misbehave(void) {
    FILE *file = fopen("loading", "w");
    if (!file || fprintf(file, "%d", getpid()) < 0 || fclose(file) != 0 || rename("loading", "loaded") != 0)
        abort();
    while (access("hang", F_OK) == 0)
        usleep(1000);
    if (access("abort", F_OK) == 0) {
        fputs("LLVM ERROR: out of memory\n", stderr);
        abort();
    }
    if (access("exit", F_OK) == 0)
        exit(0);
}
