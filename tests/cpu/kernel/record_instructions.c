/* Adds a GPU's results to the lines of instruction_forms.py; link it to NVIDIA's driver.
 *
 *     instruction_forms.py | record_instructions > instructions.tsv
 *
 * An exact form gets a digest. With --all it gets every result, so that test_instructions can show which
 * differ. */
#include "cpu/kernel/instruction_case.h"

#include <cuda.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv) {
    bool all = argc > 1 && strcmp(argv[1], "--all") == 0;
    CUcontext context;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context)) {
        fputs("no device\n", stderr);
        return 1;
    }
    static struct instruction_case test;
    int failures = 0;
    for (char line[512]; fgets(line, sizeof line, stdin);) {
        int status = case_read(line, &test) ? case_run(&test, 1) : -1;
        if (status) {
            fprintf(stderr, "status %d: %s\n", status, test.ptx ? test.ptx : line);
            failures++;
            continue;
        }
        printf("%s\t%s\t%s\t", test.signature, test.error, test.ptx);
        if (case_is_exact(&test) && !all)
            printf("#%012" PRIx64, case_digest(&test));
        else
            for (size_t point = 0; point < test.points; point++)
                printf("%s%" PRIx64, point ? " " : "", test.results[point]);
        putchar('\n');
    }
    return failures != 0;
}
