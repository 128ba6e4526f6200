/* Makes one trivial call as many times as asked, for callgrind to count. */
#include <stdlib.h>

int cudaGetDevice(int *device);

int main(int count, char **arguments) {
    int device = 0, failures = 0;
    for (long left = count > 1 ? strtol(arguments[1], NULL, 10) : 0; left > 0; left--)
        failures |= cudaGetDevice(&device);
    return failures;
}
